//! Cron schedules: what they say, and the times that they mean.
//!
//! The parser is our own and the time zones are built in, because every member must accept
//! exactly the same specs.

use jiff::{
    Timestamp,
    civil::Date,
    tz::{TimeZone, TimeZoneDatabase},
};
use omega_proto::v1::{self, Error, JobSpec, Overlap};

use super::{invalid, is_finite, require};

/// A run's name is the job's, a dash, and up to ten digits, in one DNS label.
const MAX_NAME_BYTES: usize = 52;
/// The 29th of February can be eight years away.
const SEARCH_DAYS: usize = 8 * 366 + 3;
const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];

/// The times at which a job starts runs.
#[derive(Clone, Debug)]
pub struct Schedule {
    minutes: Values,
    hours: Values,
    days: Values,
    months: Values,
    weekdays: Values,
    /// As in cron, if both the day and the weekday are restricted, either will do.
    either_day: bool,
    zone: TimeZone,
}

/// One bit for each value of a field.
#[derive(Clone, Copy, Debug)]
struct Values(u64);

impl Values {
    fn parse(text: &str, what: &str, (low, high): (u8, u8), names: &[&str]) -> Result<Self, Error> {
        let number = |word: &str| {
            let named = names
                .iter()
                .position(|name| name.eq_ignore_ascii_case(word))
                .map(|at| at as u8 + low);
            named.or(word.parse().ok()).filter(|value| (low..=high).contains(value))
        };
        let item = |item: &str| {
            let (span, step) =
                item.split_once('/').map_or((item, None), |(span, step)| (span, Some(step)));
            let (first, last) = match span.split_once('-') {
                _ if span == "*" => (low, high),
                Some((first, last)) => (number(first)?, number(last)?),
                None => (number(span)?, if step.is_some() { high } else { number(span)? }),
            };
            let step = step.map_or(Some(1), |step| step.parse().ok().filter(|&step| step > 0))?;
            (first <= last)
                .then(|| (first..=last).step_by(step).fold(0, |bits, value| bits | 1 << value))
        };
        let bits = text.split(',').try_fold(0, |bits, text| Some(bits | item(text)?));
        bits.map(Self).ok_or_else(|| {
            invalid("cron", format!("{text:?} is not a valid {what}: use *, numbers from {low} to {high}, a-b, a,b or */step"))
        })
    }

    fn has(self, value: i8) -> bool {
        self.0 >> value & 1 == 1
    }
}

impl Schedule {
    /// Reads a schedule. An error names the field at fault.
    pub fn new(schedule: &v1::Schedule) -> Result<Self, Error> {
        let cron = match schedule.cron.trim() {
            "@hourly" => "0 * * * *",
            "@daily" | "@midnight" => "0 0 * * *",
            "@weekly" => "0 0 * * 0",
            "@monthly" => "0 0 1 * *",
            "@yearly" | "@annually" => "0 0 1 1 *",
            fields => fields,
        };
        let [minutes, hours, days, months, weekdays] =
            cron.split_whitespace().collect::<Vec<_>>()[..]
        else {
            return Err(invalid(
                "cron",
                format!("{cron:?} must have five fields: minute, hour, day, month and weekday"),
            ));
        };
        let zone = &schedule.time_zone;
        let unknown = || {
            invalid(
                "time_zone",
                format!("{zone:?} is not a time zone; use a name such as Europe/Oslo or UTC"),
            )
        };
        let Values(sunday_twice) = Values::parse(weekdays, "weekday", (0, 7), &WEEKDAYS)?;
        Ok(Self {
            minutes: Values::parse(minutes, "minute", (0, 59), &[])?,
            hours: Values::parse(hours, "hour", (0, 23), &[])?,
            days: Values::parse(days, "day", (1, 31), &[])?,
            months: Values::parse(months, "month", (1, 12), &MONTHS)?,
            weekdays: Values(sunday_twice | sunday_twice >> 7),
            either_day: !days.starts_with('*') && !weekdays.starts_with('*'),
            zone: TimeZoneDatabase::bundled().get(zone).map_err(|_| unknown())?,
        })
    }

    /// The first time after this one. Both are since the Unix epoch.
    pub fn next_after(&self, ms: u64) -> Option<u64> {
        let days =
            std::iter::successors(self.date_of(ms)?.yesterday().ok(), |day| day.tomorrow().ok());
        days.take(SEARCH_DAYS).find_map(|day| self.times_on(day).filter(|&at| at > ms).min())
    }

    /// The last time that is not after this one.
    pub fn latest_until(&self, ms: u64) -> Option<u64> {
        let days =
            std::iter::successors(self.date_of(ms)?.tomorrow().ok(), |day| day.yesterday().ok());
        days.take(SEARCH_DAYS).find_map(|day| self.times_on(day).filter(|&at| at <= ms).max())
    }

    fn date_of(&self, ms: u64) -> Option<Date> {
        Some(self.zone.to_datetime(Timestamp::from_millisecond(ms.try_into().ok()?).ok()?).date())
    }

    /// Each time on the clock means one instant: the earlier if it is repeated, and the end of the
    /// gap or later if it is skipped.
    fn times_on(&self, day: Date) -> impl Iterator<Item = u64> {
        let matches =
            [self.days.has(day.day()), self.weekdays.has(day.weekday().to_sunday_zero_offset())];
        let is_due = self.months.has(day.month())
            && if self.either_day { matches.contains(&true) } else { matches == [true; 2] };
        (0..if is_due { 24 } else { 0 })
            .filter(|&hour| self.hours.has(hour))
            .flat_map(move |hour| {
                (0..60)
                    .filter(|&minute| self.minutes.has(minute))
                    .map(move |minute| day.at(hour, minute, 0, 0))
            })
            .filter_map(|time| self.zone.to_timestamp(time).ok()?.as_millisecond().try_into().ok())
    }
}

pub(super) fn complete_schedule(spec: &mut JobSpec) -> Result<(), Error> {
    let finite = is_finite(spec.r#type());
    let Some(schedule) = &mut spec.schedule else { return Ok(()) };
    require!(finite, "schedule", "this is only for batch and mapreduce jobs");
    require!(spec.after.is_empty(), "after", "a job with a schedule cannot also wait for others");
    require!(
        spec.name.len() <= MAX_NAME_BYTES,
        "name",
        "a job with a schedule has a name of at most {MAX_NAME_BYTES} characters"
    );
    require!(
        Overlap::try_from(schedule.overlap).is_ok(),
        "schedule.overlap",
        "this policy is not known"
    );
    if schedule.overlap() == Overlap::Unspecified {
        schedule.set_overlap(Overlap::Skip);
    }
    if schedule.time_zone.is_empty() {
        schedule.time_zone = "UTC".into();
    }
    let times = Schedule::new(schedule).map_err(|error| error.within("schedule"))?;
    require!(times.next_after(0).is_some(), "schedule.cron", "there is no such date");
    Ok(())
}
