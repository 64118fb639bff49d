//! Means with confidence intervals.

/// The 97.5th percentile of Student's t, from 1 degree of freedom.
const T: [f64; 10] =
    [12.7062, 4.3027, 3.1824, 2.7764, 2.5706, 2.4469, 2.3646, 2.306, 2.2622, 2.2281];

/// The mean of some seeds' values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Estimate {
    pub(super) seeds: usize,
    pub(super) mean: f64,
    /// Half the width of the 95% confidence interval. One seed gives none.
    pub(super) margin: Option<f64>,
}

impl Estimate {
    pub(super) fn of(values: &[f64]) -> Option<Self> {
        let (seeds, count) = (values.len(), values.len() as f64);
        // Working from the first value keeps the mean of equal values exact.
        let first = values.first()?;
        let mean = first + values.iter().map(|value| value - first).sum::<f64>() / count;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        let margin = (seeds > 1).then(|| t(seeds - 1) * (squares / (count - 1.0) / count).sqrt());
        mean.is_finite().then_some(Self { seeds, mean, margin })
    }
}

/// Beyond the table, the Cornish-Fisher expansion is right to three places.
fn t(freedom: usize) -> f64 {
    let n = freedom as f64;
    T.get(freedom - 1).copied().unwrap_or(1.95996 + (2.37227 + (2.8225 + 2.5558 / n) / n) / n)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interval_uses_students_t() {
        let estimate = Estimate::of(&[1.0, 2.0, 3.0, 4.0, 5.0]).unwrap();
        assert_eq!(estimate.mean, 3.0);
        assert!((estimate.margin.unwrap() - 1.9632).abs() < 1e-4);
        for (freedom, published) in [(11, 2.201), (29, 2.045), (120, 1.980)] {
            assert!((t(freedom) - published).abs() < 1e-3, "{freedom}");
        }
    }

    #[test]
    fn one_seed_has_no_interval_and_none_has_no_mean() {
        assert_eq!(Estimate::of(&[7.0]), Some(Estimate { seeds: 1, mean: 7.0, margin: None }));
        assert_eq!(Estimate::of(&[]), None);
    }
}
