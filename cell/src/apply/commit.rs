//! Judges a scheduler's transactions.

use std::{cmp::Ordering, sync::Arc};

use omega_proto::{
    internal::LastCommit,
    v1::{
        Claim, CommitMode, CommitRequest, CommitResponse, ConflictMode, Error, Reason, Refusal,
        RefusalReason as Why, Rescue, Transaction, TransactionResult,
    },
};

use super::{Edit, Placer, claim::refusal};
use crate::{
    Job, JobId,
    limits::MAX_CLAIMS,
    spec::{at_most, require},
};

impl Edit<'_> {
    pub(super) fn commit(&mut self, request: &CommitRequest) -> Result<CommitResponse, Error> {
        let session = request.session.clone().unwrap_or_default();
        self.cell.instance_of(&session)?;
        require!(request.sequence > 0, "sequence", "sequence numbers start at 1");
        if let Some(last) = self.cell.ledger.last_commits.get(&session.epoch) {
            match request.sequence.cmp(&last.sequence) {
                Ordering::Greater => {}
                Ordering::Equal => return Ok(last.response.clone().unwrap_or_default()),
                Ordering::Less => {
                    return Err(Error::new(
                        Reason::OldSequence,
                        format!("this session has already sent number {}", last.sequence),
                    ));
                }
            }
        }
        self.cell.check_not_paused()?;
        let rooms = |transaction: &Transaction| {
            transaction.reserve.as_ref().map_or(0, |reservation| reservation.rooms.len())
        };
        let claims =
            request.transactions.iter().map(|it| (it.claims.len() + rooms(it)).max(1)).sum();
        at_most("transactions", claims, MAX_CLAIMS, "claims")?;

        let results: Vec<_> =
            request.transactions.iter().map(|it| self.transact(&session.scheduler, it)).collect();
        for (transaction, result) in request.transactions.iter().zip(&results) {
            self.tally(&session.scheduler, transaction, result);
        }
        let response = CommitResponse { revision: self.resulting_revision(), results };
        let last = LastCommit {
            epoch: session.epoch,
            sequence: request.sequence,
            response: Some(response.clone()),
        };
        self.cell.ledger.last_commits.insert(session.epoch, Arc::new(last));
        Ok(response)
    }

    fn transact(&mut self, scheduler: &str, transaction: &Transaction) -> TransactionResult {
        let mut result = match self.check_transaction(scheduler, transaction) {
            Err(refusal) => TransactionResult { refusals: vec![refusal], ..Default::default() },
            Ok(job) if job.spec.is_gang() || transaction.commit_mode() == CommitMode::Atomic => {
                self.all_or_nothing(|edit| {
                    let result = edit.claim_each(&job, transaction);
                    if result.refusals.is_empty() { Ok(result) } else { Err(result.refusals) }
                })
                .unwrap_or_else(|refusals| TransactionResult { refusals, ..Default::default() })
            }
            Ok(job) => self.claim_each(&job, transaction),
        };
        self.name_winners(scheduler, transaction, &mut result.refusals);
        result
    }

    fn check_transaction(
        &self,
        scheduler: &str,
        transaction: &Transaction,
    ) -> Result<Job, Refusal> {
        let id = JobId(transaction.job_id);
        let malformed = |message: String| Err(refusal(Why::Malformed, message));
        if ConflictMode::try_from(transaction.conflict_mode).is_err()
            || CommitMode::try_from(transaction.commit_mode).is_err()
        {
            return malformed("the conflict mode or the commit mode is not known".into());
        }
        if transaction.snapshot_revision > self.cell.revision {
            return malformed(format!(
                "the cell has not reached revision {}",
                transaction.snapshot_revision
            ));
        }
        if transaction.claims.is_empty() && transaction.reserve.is_none() && !transaction.release {
            return malformed("the transaction has no claims".into());
        }
        if !(1..=self.cell.info.last_job_id).contains(&id.0) {
            return malformed(format!("there has never been a job {id}"));
        }
        match self.cell.job(id) {
            Some(job) if job.spec.scheduler() != scheduler => {
                // A job that was handed to another scheduler meanwhile is a lost race, not a bug.
                let planned = transaction
                    .claims
                    .first()
                    .and_then(|first| self.cell.spec(id, first.spec_version));
                let was_ours = planned.is_some_and(|spec| spec.scheduler() == scheduler);
                Err(refusal(
                    if was_ours { Why::NotInDemand } else { Why::NotYourJob },
                    format!("{} belongs to the scheduler {}", job.name(), job.spec.scheduler()),
                ))
            }
            Some(job) if job.is_active() => {
                check_gang(job, &transaction.claims).map(|()| job.clone())
            }
            _ => Err(refusal(Why::JobEnded, format!("job {id} has ended"))),
        }
    }

    fn claim_each(&mut self, job: &Job, transaction: &Transaction) -> TransactionResult {
        let mut placer = Placer::new(
            self.cell,
            job,
            transaction.conflict_mode(),
            transaction.snapshot_revision,
            self.now_ms,
        );
        let mut result = TransactionResult::default();
        for (at, claim) in (0..).zip(&transaction.claims) {
            match placer.claim(self, claim) {
                Ok(placed) => {
                    result.accepted += 1;
                    result.evicted += placed.evicted;
                    if placed.node.0 != claim.node_id {
                        result.rescues.push(Rescue { claim: at, node_id: placed.node.0 });
                    }
                }
                Err(refusal) => result.refusals.push(Refusal {
                    claim: Some(at),
                    node_id: claim.node_id,
                    ..refusal
                }),
            }
        }
        if transaction.release {
            self.release(job.id());
        }
        result.refusals.extend(
            transaction.reserve.as_ref().and_then(|wanted| self.reserve(job.id(), wanted).err()),
        );
        result
    }

    fn tally(&mut self, scheduler: &str, transaction: &Transaction, result: &TransactionResult) {
        let totals = self.scheduler(scheduler);
        match &result.refusals[..] {
            [] => totals.commits += 1,
            refusals if refusals.iter().any(|refusal| refusal.invalid) => totals.invalid += 1,
            _ => totals.conflicts += 1,
        }
        totals.claims_accepted += u64::from(result.accepted);
        totals.claims_refused += transaction.claims.len() as u64 - u64::from(result.accepted);
        totals.rescues += result.rescues.len() as u64;
        totals.evictions += u64::from(result.evicted);
    }
}

/// A gang is placed whole and evicted whole, so one task at a lower priority would expose them all.
fn check_gang(job: &Job, claims: &[Claim]) -> Result<(), Refusal> {
    if !job.spec.is_gang() || claims.is_empty() {
        return Ok(());
    }
    if claims.len() < job.unfinished() as usize {
        let message =
            format!("the gang has {} tasks to place, not {}", job.unfinished(), claims.len());
        return Err(refusal(Why::PartialGang, message));
    }
    let priority = |claim: &Claim| claim.priority.unwrap_or(job.spec.priority());
    if claims.windows(2).any(|pair| priority(&pair[0]) != priority(&pair[1])) {
        return Err(refusal(Why::Malformed, "the tasks of a gang have one priority".into()));
    }
    Ok(())
}
