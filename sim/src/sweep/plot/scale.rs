//! Where values fall along an axis, and where its ticks go.

/// A measured quantity that spans this factor is plotted by its logarithm.
const LOG_SPAN: f64 = 40.0;
/// The share of a logarithmic axis that is set aside for zero, if any value is zero.
const ZERO_ROOM: f64 = 0.11;
const MAX_TICKS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Scale {
    Linear {
        low: f64,
        high: f64,
    },
    /// The bounds are logarithms. Zero, if it is needed, lies below a break in the axis.
    Log {
        low: f64,
        high: f64,
        zero: bool,
    },
}

impl Scale {
    /// For values that were measured, whose intervals reach up to `top`. A linear one starts at 0.
    pub(super) fn measured(means: &[f64], top: f64) -> Self {
        let positive = means.iter().copied().filter(|&mean| mean > 0.0);
        let (least, most) = bounds(positive);
        if most >= least * LOG_SPAN {
            let (low, high) = (least.log10().floor(), top.log10().ceil());
            // An interval that just passes a power of ten does not earn another decade.
            let high = high.min(top.log10() + 0.5);
            return Self::Log { low, high, zero: means.iter().any(|&mean| mean <= 0.0) };
        }
        let step = step(if top > 0.0 { top } else { 1.0 });
        Self::Linear { low: 0.0, high: if top > 0.0 { (top / step).ceil() * step } else { 1.0 } }
    }

    /// For values that were chosen, in order: logarithmic if they are more evenly spaced that way.
    pub(super) fn chosen(values: &[f64]) -> Self {
        let (low, high) = bounds(values.iter().copied());
        let linear = Self::Linear { low, high };
        let least = bounds(values.iter().copied().filter(|&value| value > 0.0)).0;
        let log = Self::Log { low: least.log10(), high: high.log10(), zero: low == 0.0 };
        let narrowest = |scale: Self| {
            bounds(values.windows(2).map(|pair| scale.place(pair[1]) - scale.place(pair[0]))).0
        };
        let suits = low >= 0.0 && high >= 8.0 * least && narrowest(log) > narrowest(linear);
        if suits { log } else { linear }
    }

    /// From 0 to 1. What lies beyond an end is put at that end.
    pub(super) fn place(self, value: f64) -> f64 {
        let share = |value: f64, low: f64, high: f64| {
            if high > low { ((value - low) / (high - low)).clamp(0.0, 1.0) } else { 0.5 }
        };
        match self {
            Self::Linear { low, high } => share(value, low, high),
            Self::Log { .. } if value <= 0.0 => 0.0,
            Self::Log { low, high, zero } => {
                let start = if zero { ZERO_ROOM } else { 0.0 };
                start + (1.0 - start) * share(value.log10(), low, high)
            }
        }
    }

    /// Whether a value is not below the axis.
    pub(super) fn reaches(self, value: f64) -> bool {
        match self {
            Self::Linear { low, .. } => value >= low,
            Self::Log { low, .. } => value.log10() >= low,
        }
    }

    /// Where the axis is broken, between zero and the rest.
    pub(super) fn gap(self) -> Option<f64> {
        matches!(self, Self::Log { zero: true, .. }).then_some(ZERO_ROOM / 2.0)
    }

    /// Round values to label.
    pub(super) fn ticks(self) -> Vec<f64> {
        match self {
            Self::Linear { low, high } if high <= low => vec![low],
            Self::Linear { low, high } => {
                let step = step(high - low);
                let (first, last) = ((low / step - 1e-9).ceil(), (high / step + 1e-9).floor());
                (first as i64..=last as i64).map(|index| index as f64 * step).collect()
            }
            Self::Log { low, high, zero } => {
                let powers = low.ceil() as i32..=high.floor() as i32;
                let stride = powers.clone().count().div_ceil(MAX_TICKS).max(1);
                let powers = powers.step_by(stride).map(|power| 10f64.powi(power));
                zero.then_some(0.0).into_iter().chain(powers).collect()
            }
        }
    }

    /// The unlabelled ticks by which a reader knows a logarithmic axis.
    pub(super) fn minor_ticks(self) -> Vec<f64> {
        let Self::Log { low, high, .. } = self else { return Vec::new() };
        let decades = (low.floor() as i32..high.ceil() as i32).take(2 * MAX_TICKS);
        let all = decades.flat_map(|power| (1..10).map(move |n| f64::from(n) * 10f64.powi(power)));
        all.filter(|value| (low..=high).contains(&value.log10())).collect()
    }
}

fn bounds(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), it| (low.min(it), high.max(it)))
}

/// 1, 2 or 5 times a power of ten, which cuts a span into at most six.
fn step(span: f64) -> f64 {
    let power = 10f64.powf((span / 6.0).log10().floor());
    [1.0, 2.0, 5.0]
        .map(|n| n * power)
        .into_iter()
        .find(|step| span / step < 6.001)
        .unwrap_or(10.0 * power)
}

/// A tick's value, without the noise of binary fractions.
pub(super) fn label(value: f64) -> String {
    let value = format!("{value:.5e}").parse().unwrap_or(value);
    match value.abs() {
        0.0 => "0".into(),
        1e-4..1e6 => value.to_string(),
        _ => format!("{value:e}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(scale: Scale) -> String {
        scale.ticks().into_iter().map(label).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_narrow_quantity_starts_at_zero_and_a_wide_one_is_logarithmic() {
        assert_eq!(labels(Scale::measured(&[0.41, 0.5], 0.55)), "0 0.1 0.2 0.3 0.4 0.5 0.6");
        assert_eq!(labels(Scale::measured(&[0.9], 1.01)), "0 0.2 0.4 0.6 0.8 1 1.2");
        assert_eq!(labels(Scale::measured(&[0.004, 7.0], 8.0)), "0.001 0.01 0.1 1 10");
        assert_eq!(labels(Scale::measured(&[0.0, 0.0], 0.0)), "0 0.2 0.4 0.6 0.8 1");
    }

    #[test]
    fn zero_keeps_a_place_of_its_own_on_a_logarithmic_axis() {
        let scale = Scale::measured(&[0.0, 0.01, 1.0], 1.0);
        assert_eq!(labels(scale), "0 0.01 0.1 1");
        assert_eq!([0.0, 0.01, 1.0].map(|value| scale.place(value)), [0.0, ZERO_ROOM, 1.0]);
    }

    #[test]
    fn chosen_values_get_the_scale_that_spreads_them() {
        assert!(matches!(Scale::chosen(&[1.0, 2.0, 4.0, 8.0]), Scale::Log { .. }));
        assert!(matches!(Scale::chosen(&[1.0, 5.0, 10.0, 15.0]), Scale::Linear { .. }));
        assert_eq!(Scale::chosen(&[3.0]).place(3.0), 0.5);
    }
}
