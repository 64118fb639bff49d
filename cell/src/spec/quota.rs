//! The checks of a quota.

use std::collections::BTreeSet;

use omega_proto::v1::{Band, Error, QuotaSpec};

use super::{at_most, check_label, fields::check_resources, require};
use crate::{limits::MAX_QUOTA_WEIGHT, priority};

/// Checks a quota. An error names the field at fault.
pub fn check_quota(quota: &QuotaSpec) -> Result<(), Error> {
    check_label("namespace", &quota.namespace)?;
    let highest = quota.max_priority();
    require!(
        highest <= priority::MAX,
        "max_priority",
        "{highest} is above the highest priority, {}",
        priority::MAX
    );
    at_most("weight", quota.weight, MAX_QUOTA_WEIGHT, "shares")?;
    let mut bands = BTreeSet::new();
    for (at, limit) in quota.limits.iter().enumerate() {
        let field = format!("limits[{at}].band");
        require!(limit.band() != Band::Unspecified, field, "name the band that this limits");
        require!(
            bands.insert(limit.band),
            field,
            "the band {} is listed twice",
            priority::band_name(limit.band())
        );
        if let Some(resources) = &limit.resources {
            check_resources(resources)
                .map_err(|error| error.within(format!("limits[{at}].resources")))?;
        }
    }
    Ok(())
}
