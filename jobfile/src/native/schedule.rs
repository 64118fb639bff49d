//! Reads the times at which a job starts runs.

use omega_proto::v1::{Overlap, Schedule};

use super::record::Record;
use crate::{Error, Problem, yaml::Field};

const OVERLAPS: [(&str, Overlap); 3] =
    [("skip", Overlap::Skip), ("allow", Overlap::Allow), ("replace", Overlap::Replace)];

pub(super) fn schedule(job: &Record) -> Result<Option<Schedule>, Error> {
    let Some(cron) = job.optional("schedule", Field::filled_text)? else {
        job.check_keys(|key| match key {
            "time_zone" | "overlap" => Err(Problem::NoSchedule),
            _ => Ok(()),
        })?;
        return Ok(None);
    };
    Ok(Some(Schedule {
        cron,
        time_zone: job.get("time_zone", Field::filled_text)?,
        overlap: job.get("overlap", |field| field.choice(&OVERLAPS))?.into(),
    }))
}
