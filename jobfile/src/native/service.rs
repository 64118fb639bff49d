//! Reads the keys that keep a job answering through updates, drains and partitions.

use std::collections::BTreeMap;

use omega_proto::v1::{CutOff, Portion, Rollout, portion::Of};

use super::{
    Reader,
    record::{parsed, positive},
};
use crate::{
    Error,
    parse::{ParseError, duration_ms, small_count},
    yaml::Field,
};

pub(super) const CUT_OFFS: [(&str, CutOff); 2] =
    [("replace", CutOff::Replace), ("stop-first", CutOff::StopFirst)];

const ROLLOUT: [&str; 5] =
    ["max_surge", "max_unavailable", "progress_deadline", "max_failures", "auto_rollback"];

impl Reader<'_> {
    pub(super) fn rollout(&self, field: &Field) -> Result<Rollout, Error> {
        let rollout = self.record(field, &ROLLOUT)?;
        Ok(Rollout {
            max_surge: rollout.optional("max_surge", parsed(portion))?,
            max_unavailable: rollout.optional("max_unavailable", parsed(portion))?,
            progress_deadline_ms: rollout.get("progress_deadline", positive(duration_ms))?,
            max_failures: rollout.optional("max_failures", parsed(small_count))?,
            auto_rollback: rollout.optional("auto_rollback", Field::boolean)?,
        })
    }
}

pub(super) fn portion(text: &str) -> Result<Portion, ParseError> {
    let of = match text.trim().strip_suffix('%') {
        Some(percent) => small_count(percent).map(Of::Percent),
        None => small_count(text).map(Of::Tasks),
    };
    of.map(|of| Portion { of: Some(of) }).map_err(|_| ParseError::Malformed {
        text: text.into(),
        expected: "a number of tasks such as `1`, or a whole percentage such as `25%`",
    })
}

pub(super) fn expose(field: &Field) -> Result<BTreeMap<String, u32>, Error> {
    let ports = field.entries().map_err(|_| field.not("ports by name, as in `{http: 8080}`"))?;
    ports.iter().map(|(name, number)| Ok((name.to_string(), number.parse(small_count)?))).collect()
}
