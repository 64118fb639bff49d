//! Reads a quota document.

use omega_proto::v1::{Band, BandLimit, QuotaSpec};

use super::{
    Reader,
    record::{parsed, positive},
    task::resources,
};
use crate::{
    Error, Problem,
    parse::{BANDS, count, max_priority, small_count},
    yaml::Field,
};

impl Reader<'_> {
    pub(super) fn quota(&self, document: &Field) -> Result<QuotaSpec, Error> {
        let quota = self.record(document, &["quota", "max_priority", "weight", "limits"])?;
        Ok(QuotaSpec {
            namespace: quota.required("quota", Field::filled_text)?,
            max_priority: quota.optional("max_priority", parsed(max_priority))?,
            weight: quota.get("weight", positive(small_count))?,
            limits: quota.get("limits", |field| self.limits(field))?,
        })
    }

    /// The limits are in the order of the bands, whatever their order in the file.
    fn limits(&self, field: &Field) -> Result<Vec<BandLimit>, Error> {
        let bands = self.record(field, &BANDS.map(|(name, ..)| name))?;
        let limit =
            |(name, band, _)| bands.optional(name, |field| self.limit(band, field)).transpose();
        BANDS.into_iter().filter_map(limit).collect()
    }

    fn limit(&self, band: Band, field: &Field) -> Result<BandLimit, Error> {
        let (mut tasks, mut quantities) = (None, Vec::new());
        for (key, field) in self.settings(field)? {
            match key {
                "tasks" => tasks = Some(field.parse(count)?),
                "task" | "Tasks" | "pods" => {
                    return Err(field.error(Problem::MisspeltKey { nearest: "tasks" }));
                }
                _ => quantities.push((key, field)),
            }
        }
        let resources = (!quantities.is_empty()).then(|| resources(&quantities)).transpose()?;
        Ok(BandLimit { band: band.into(), resources, tasks })
    }
}
