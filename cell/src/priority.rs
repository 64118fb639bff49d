//! Priorities, their bands, and who may evict whom.

use omega_proto::v1::Band;

/// The lowest priority.
pub const BEST_EFFORT: u32 = 0;
/// The default for finite jobs.
pub const BATCH: u32 = 100;
/// The default for services and system jobs.
pub const PRODUCTION: u32 = 200;
/// Where the highest band starts.
pub const MONITORING: u32 = 300;
/// The highest priority.
pub const MAX: u32 = 399;

/// The band that a priority is in.
pub fn band(priority: u32) -> Band {
    match priority {
        BEST_EFFORT..BATCH => Band::BestEffort,
        BATCH..PRODUCTION => Band::Batch,
        PRODUCTION..MONITORING => Band::Production,
        MONITORING.. => Band::Monitoring,
    }
}

/// A band's name in job files.
pub fn band_name(band: Band) -> &'static str {
    match band {
        Band::Unspecified | Band::BestEffort => "best-effort",
        Band::Batch => "batch",
        Band::Production => "production",
        Band::Monitoring => "monitoring",
    }
}

/// Whether a task may evict another. From production up, tasks of one band never evict each
/// other: that would set off a cascade of evictions.
pub fn may_evict(claimant: u32, victim: u32) -> bool {
    victim < claimant && (victim < PRODUCTION || band(victim) != band(claimant))
}
