//! Jobs that start runs at the times of a schedule.

use crate::world::*;

const MINUTE_MS: u64 = 60_000;
const HOUR_MS: u64 = 60 * MINUTE_MS;
/// Midnight UTC before Oslo's clocks go from 02:00 to 03:00, and before they go from 03:00 to 02:00.
const SPRING_2026_MS: u64 = 1_774_742_400_000;
const AUTUMN_2026_MS: u64 = 1_792_886_400_000;

fn scheduled(cron: &str, overlap: Overlap) -> JobSpec {
    let schedule =
        Schedule { cron: cron.into(), time_zone: "Europe/Oslo".into(), overlap: overlap.into() };
    JobSpec { schedule: Some(schedule), ..batch("tick", 1) }
}

fn begin(at_ms: u64, job: JobSpec) -> (World, JobId) {
    let mut world = World::with_nodes(1);
    world.now_ms = at_ms;
    let job = world.apply(job);
    (world, job)
}

/// For each run, the minutes from `since_ms` to the time that it is named for, and its state.
fn runs(world: &World, since_ms: u64) -> Vec<(i64, State)> {
    let minute = |name: &str| {
        Some(name.strip_prefix("tick-")?.parse::<i64>().unwrap() - (since_ms / MINUTE_MS) as i64)
    };
    world.cell.jobs().filter_map(|job| Some((minute(job.name())?, job.state()))).collect()
}

fn minutes(world: &World, since_ms: u64) -> Vec<i64> {
    runs(world, since_ms).into_iter().map(|(minute, _)| minute).collect()
}

#[test]
fn a_time_that_daylight_saving_repeats_or_skips_fires_once() {
    for (day_ms, expected) in
        [(AUTUMN_2026_MS, [30, 24 * 60 + 90]), (SPRING_2026_MS, [90, 24 * 60 + 30])]
    {
        let (mut world, _) = begin(day_ms - HOUR_MS, scheduled("30 2 * * *", Overlap::Allow));
        world.pass(30 * HOUR_MS);
        assert_eq!(minutes(&world, day_ms), expected);
    }
}

#[test]
fn after_an_outage_only_the_latest_missed_run_starts() {
    let (mut world, _) = begin(SPRING_2026_MS, scheduled("*/10 * * * *", Overlap::Allow));
    world.now_ms += 5 * HOUR_MS + 15 * MINUTE_MS;
    world.restart_controllers(Retention::default());
    world.settle();
    world.pass(5 * MINUTE_MS);
    assert_eq!(minutes(&world, SPRING_2026_MS), [310, 320]);
}

#[test]
fn the_overlap_policy_decides_about_a_run_that_has_not_ended() {
    use State::{Cancelled, Pending};
    for (overlap, expected) in [
        (Overlap::Unspecified, vec![(1, Pending)]),
        (Overlap::Allow, vec![(1, Pending), (2, Pending)]),
        (Overlap::Replace, vec![(1, Cancelled), (2, Pending)]),
    ] {
        let (mut world, _) = begin(SPRING_2026_MS, scheduled("* * * * *", overlap));
        world.pass(2 * MINUTE_MS);
        assert_eq!(runs(&world, SPRING_2026_MS), expected);
    }
}

#[test]
fn times_that_pass_during_a_hold_start_nothing() {
    let (mut world, job) = begin(SPRING_2026_MS, scheduled("* * * * *", Overlap::Allow));
    world.hold(job, true);
    world.pass(3 * MINUTE_MS + 1);
    world.hold(job, false);
    world.pass(MINUTE_MS);
    assert_eq!((minutes(&world, SPRING_2026_MS), world.live(job)), (vec![4], String::new()));
}

#[test]
fn fields_mean_what_they_do_in_a_crontab() {
    // The clock starts on Sunday the 29th of March.
    for (cron, minutes) in [
        ("@daily", 24 * 60),
        ("5,7 */6 * * *", 5),
        ("0 0 * * MON-fri", 24 * 60),
        ("0 0 * * 7", 7 * 24 * 60),
        ("0 0 1 * 6", 3 * 24 * 60),
        ("0 0 */2 apr 4", 11 * 24 * 60),
        ("0 0 29 2 *", 702 * 24 * 60),
    ] {
        let schedule =
            Schedule { cron: cron.into(), time_zone: "UTC".into(), ..Default::default() };
        let next_ms =
            omega_cell::spec::Schedule::new(&schedule).unwrap().next_after(SPRING_2026_MS);
        assert_eq!(next_ms, Some(SPRING_2026_MS + minutes * MINUTE_MS), "{cron}");
    }
}

#[test]
fn a_schedule_that_makes_no_sense_is_refused() {
    let mut world = World::with_nodes(0);
    for cron in [
        "",
        "* * * *",
        "60 * * * *",
        "*/0 * * * *",
        "5-1 * * * *",
        "0 0 30 2 *",
        "0 0 * * 8",
        "@reboot",
    ] {
        assert_eq!(
            world.try_apply(scheduled(cron, Overlap::Skip)).unwrap_err().field,
            "documents[0].job.schedule.cron",
            "{cron}"
        );
    }
    let mut job = scheduled("@daily", Overlap::Skip);
    job.schedule.as_mut().unwrap().time_zone = "Mars/Olympus".into();
    assert_eq!(world.try_apply(job).unwrap_err().field, "documents[0].job.schedule.time_zone");
}
