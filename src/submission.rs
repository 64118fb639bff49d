//! Sends documents to the cell, and restates its refusals in the user's terms.

use std::path::PathBuf;

use anyhow::Result;
use omega_client::{Client, Error};
use omega_jobfile::{Declarations, Location, Omission, Source};
use omega_proto::v1::{ApplyRequest, Document, JobSpec, Reason, document::Kind};
use omega_views::applied::Applied;

use crate::{
    context::Context,
    exit::Exit,
    output::{joined, printable, warn},
};

/// The leave to apply manifests that lose something important.
#[derive(Clone, Copy, clap::Args)]
pub(crate) struct Force {
    /// Apply Kubernetes manifests even without parts that protect data or safety, such as volume claims
    #[arg(long)]
    force: bool,
}

/// What some job files declare.
pub(crate) struct Files {
    pub(crate) declarations: Declarations,
    /// The documents, with `--namespace` filled in.
    pub(crate) documents: Vec<Document>,
}

impl Files {
    pub(crate) fn read(paths: &[PathBuf], context: &Context) -> Result<Self> {
        let sources = paths.iter().map(Source::argument);
        let declarations = omega_jobfile::read_for(&context.namespace(), sources)?;
        let documents = declarations.documents_in(&context.namespace())?;
        Ok(Self { declarations, documents })
    }

    /// Says what the manifests hold that has no effect. An object's plain fields share a line.
    pub(crate) fn warn_of_omissions(&self) {
        let is_plain = |it: &Omission| it.consequence.is_none() && !it.location.key.is_empty();
        for all in self.declarations.omissions().chunk_by(|a, b| a.object == b.object) {
            let (plain, others): (Vec<_>, Vec<_>) = all.iter().partition(|it| is_plain(it));
            match &plain[..] {
                [] => {}
                [only] => warn(only),
                [first, ..] => {
                    let (Location { file, line, .. }, object) = (&first.location, &first.object);
                    let keys = joined(", ", plain.iter().map(|it| &it.location.key));
                    warn(format_args!(
                        "{file}:{line}: these fields of {object} have no effect: {keys}"
                    ));
                }
            }
            others.into_iter().for_each(warn);
        }
    }

    /// Warns of omissions, and refuses those that endanger data or safety, unless told to go ahead.
    pub(crate) fn accept(self, force: Force) -> Result<Self> {
        let hazards = self.declarations.omissions().iter().filter(|it| it.is_hazard);
        let hazards: Vec<_> = hazards.map(|it| printable(&it.to_string())).collect();
        if !hazards.is_empty() && !force.force {
            return Err(Exit::Usage.because(format_args!(
                "{}\nNothing was applied, as that would endanger data or safety; --force goes ahead",
                hazards.join("\n")
            )));
        }
        self.warn_of_omissions();
        Ok(self)
    }

    pub(crate) async fn apply(&self, client: &Client, dry_run: bool) -> Result<Vec<Applied>> {
        if self.documents.is_empty() {
            return Ok(Vec::new());
        }
        let documents = self.documents.clone();
        let request = ApplyRequest { documents, dry_run, ..Default::default() };
        submit(client, request).await.map_err(|error| match &error {
            Error::Refused(refusal) => {
                Exit::of_call(&error).because(self.declarations.explain(refusal.clone()))
            }
            _ => error.into(),
        })
    }
}

/// Which of its tasks a new run runs.
#[derive(PartialEq, Eq)]
pub(crate) enum Tasks {
    All,
    /// Those that did not succeed in the last run.
    Failed,
}

/// Starts a new run of a job that comes from no file.
pub(crate) async fn start_run(client: &Client, job: JobSpec, tasks: Tasks) -> Result<Applied> {
    let documents = vec![Document { kind: Some(Kind::Job(job)), ..Default::default() }];
    let keep_succeeded = tasks == Tasks::Failed;
    let request = ApplyRequest { documents, new_run: true, keep_succeeded, ..Default::default() };
    let mut applied = submit(client, request).await.map_err(|mut error| {
        if let Error::Refused(refusal) = &mut error {
            refusal.field = match refusal.reason() {
                // The fault is in the job's last run, and in nothing that the user wrote.
                Reason::WrongState => String::new(),
                _ => refusal.field.trim_start_matches("documents[0].job.").into(),
            };
        }
        error
    })?;
    applied.pop().ok_or_else(|| Exit::Failed.because("the cell did not say what became of the job"))
}

async fn submit(client: &Client, request: ApplyRequest) -> Result<Vec<Applied>, Error> {
    let all = Applied::all(&request, client.apply(request.clone()).await?);
    all.iter().flat_map(Applied::warnings).for_each(warn);
    Ok(all)
}
