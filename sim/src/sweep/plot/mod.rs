//! Lays out a figure: a legend, and below it panels that share an x axis and their series.

mod scale;
mod svg;

pub(super) use svg::escape;

use self::{
    scale::Scale,
    svg::{Anchor, Canvas, STYLES, Spot, text_width},
};
use super::statistics::Estimate;

/// More could not be told apart.
pub(super) const MAX_SERIES: usize = STYLES.len();

const COLUMNS: usize = 2;
/// The size of a panel within its axes, and the margins around that.
const AREA: Spot = (320.0, 230.0);
const LEFT: f64 = 76.0;
const RIGHT: f64 = 18.0;
const ABOVE: f64 = 18.0;
const BELOW: f64 = 50.0;
/// Keeps the first and last markers off the frame.
const INSET: f64 = 14.0;
const LEGEND_ROW: f64 = 22.0;
const LEGEND_SAMPLE: f64 = 34.0;
/// The slant of names that would otherwise collide.
const SLANT: i32 = -30;

pub(super) struct Plot {
    pub(super) title: String,
    pub(super) x: XAxis,
    /// A name for each series. A lone one may be empty.
    pub(super) legend: Vec<String>,
    pub(super) panels: Vec<Panel>,
}

pub(super) struct XAxis {
    pub(super) label: String,
    pub(super) names: Vec<String>,
    /// The same values, if all are numbers.
    pub(super) numbers: Option<Vec<f64>>,
}

pub(super) struct Panel {
    pub(super) label: String,
    /// For each series, what was measured at each x.
    pub(super) series: Vec<Vec<Option<Estimate>>>,
}

impl Plot {
    pub(super) fn svg(&self) -> String {
        let (mut canvas, x) = (Canvas::default(), Abscissa::new(&self.x));
        let size = (LEFT + AREA.0 + RIGHT, ABOVE + AREA.1 + BELOW + x.extra_height);
        let longest = self.legend.iter().map(|name| entry_width(name)).fold(0.0, f64::max);
        let width = (size.0 * self.panels.len().min(COLUMNS) as f64).max(longest);
        let top = self.draw_legend(&mut canvas, width);
        for (index, panel) in self.panels.iter().enumerate() {
            let (column, row) = ((index % COLUMNS) as f64, (index / COLUMNS) as f64);
            let origin = (column * size.0 + LEFT, top + row * size.1 + ABOVE + AREA.1);
            panel.draw(&mut canvas, origin, &x);
            x.draw(&mut canvas, origin, &self.x.label);
        }
        let rows = self.panels.len().div_ceil(COLUMNS) as f64;
        canvas.finish(&self.title, (width, top + rows * size.1))
    }

    /// Returns its height. It has rows of its own, so it hides nothing.
    fn draw_legend(&self, canvas: &mut Canvas, width: f64) -> f64 {
        let entries: Vec<_> =
            self.legend.iter().zip(&STYLES).filter(|it| !it.0.is_empty()).collect();
        let row_width = |row: &[(&String, _)]| row.iter().map(|it| entry_width(it.0)).sum::<f64>();
        let fits = |&length: &usize| entries.chunks(length).all(|row| row_width(row) <= width);
        let lengths = (1..=entries.len()).map(|rows| entries.len().div_ceil(rows));
        let mut height = 0.0;
        for row in entries.chunks(lengths.into_iter().find(fits).unwrap_or(1)) {
            let (mut x, y) = ((width - row_width(row)) / 2.0 + 8.0, height + 16.0);
            for (name, style) in row {
                if self.x.numbers.is_some() {
                    canvas.curve(&[(x, y), (x + LEGEND_SAMPLE, y)], style);
                }
                canvas.marker((x + LEGEND_SAMPLE / 2.0, y), style);
                canvas.text((x + LEGEND_SAMPLE + 6.0, y), Anchor::Start, 0, name);
                x += entry_width(name);
            }
            height += LEGEND_ROW;
        }
        height
    }
}

fn entry_width(name: &str) -> f64 {
    LEGEND_SAMPLE + text_width(name) + 18.0
}

/// The x axis, in pixels from the origin.
struct Abscissa {
    /// The index and position of each value, from left to right.
    values: Vec<(usize, f64)>,
    ticks: Vec<(f64, String)>,
    minor_ticks: Vec<f64>,
    /// Numbers are joined by lines. Names are not, and their series stand side by side.
    continuous: bool,
    /// What slanted names need. 0 if they are level.
    extra_height: f64,
}

impl Abscissa {
    fn new(axis: &XAxis) -> Self {
        axis.numbers.as_deref().map_or_else(|| Self::of_names(&axis.names), Self::of_numbers)
    }

    fn of_names(names: &[String]) -> Self {
        let slot = AREA.0 / names.len() as f64;
        let values: Vec<_> = (0..names.len()).map(|at| (at, (at as f64 + 0.5) * slot)).collect();
        let ticks: Vec<_> = values.iter().map(|&(at, x)| (x, names[at].clone())).collect();
        let longest = names.iter().map(|name| text_width(name)).fold(0.0, f64::max);
        let extra_height = if collide(&ticks) { longest / 2.0 } else { 0.0 };
        Self { values, ticks, minor_ticks: Vec::new(), continuous: false, extra_height }
    }

    /// The values that were tried are the ticks, if there is room for them.
    fn of_numbers(numbers: &[f64]) -> Self {
        let mut order: Vec<_> = (0..numbers.len()).collect();
        order.sort_by(|&a, &b| numbers[a].total_cmp(&numbers[b]));
        let sorted: Vec<_> = order.iter().map(|&index| numbers[index]).collect();
        let scale = Scale::chosen(&sorted);
        let x = |value| INSET + scale.place(value) * (AREA.0 - 2.0 * INSET);
        let ticks = |values: &[f64]| values.iter().map(|&it| (x(it), scale::label(it))).collect();
        let tried: Vec<_> = ticks(&sorted);
        Self {
            values: order.into_iter().map(|index| (index, x(numbers[index]))).collect(),
            ticks: if collide(&tried) { ticks(&scale.ticks()) } else { tried },
            minor_ticks: scale.minor_ticks().into_iter().map(x).collect(),
            continuous: true,
            extra_height: 0.0,
        }
    }

    fn draw(&self, canvas: &mut Canvas, (left, bottom): Spot, label: &str) {
        canvas.rule(&[(left, bottom), (left + AREA.0, bottom)]);
        for x in &self.minor_ticks {
            canvas.rule(&[(left + x, bottom), (left + x, bottom + 2.5)]);
        }
        let (anchor, slant) =
            if self.extra_height > 0.0 { (Anchor::End, SLANT) } else { (Anchor::Middle, 0) };
        for (x, name) in &self.ticks {
            canvas.rule(&[(left + x, bottom), (left + x, bottom + 5.0)]);
            canvas.text((left + x, bottom + 15.0), anchor, slant, name);
        }
        let spot = (left + AREA.0 / 2.0, bottom + 36.0 + self.extra_height);
        canvas.text(spot, Anchor::Middle, 0, label);
    }
}

fn collide(ticks: &[(f64, String)]) -> bool {
    ticks.windows(2).any(|pair| {
        pair[1].0 - pair[0].0 < (text_width(&pair[0].1) + text_width(&pair[1].1)) / 2.0 + 3.0
    })
}

impl Panel {
    fn draw(&self, canvas: &mut Canvas, (left, bottom): Spot, x: &Abscissa) {
        let all = || self.series.iter().flatten().flatten();
        let top = all().map(|it| it.mean + it.margin.unwrap_or(0.0)).fold(0.0, f64::max);
        let scale = Scale::measured(&all().map(|it| it.mean).collect::<Vec<_>>(), top);
        let height = |share: f64| bottom - INSET / 2.0 - share * (AREA.1 - INSET / 2.0);
        let y = |value| height(scale.place(value));

        for tick in scale.ticks() {
            canvas.grid_line(&[(left, y(tick)), (left + AREA.0, y(tick))]);
            canvas.rule(&[(left - 5.0, y(tick)), (left, y(tick))]);
            canvas.text((left - 8.0, y(tick)), Anchor::End, 0, &scale::label(tick));
        }
        for tick in scale.minor_ticks() {
            canvas.rule(&[(left - 2.5, y(tick)), (left, y(tick))]);
        }
        let mut spine = vec![(left, bottom)];
        if let Some(gap) = scale.gap().map(height) {
            let zigzag = [(0.0, 5.0), (4.0, 2.5), (-4.0, -2.5), (0.0, -5.0)];
            spine.extend(zigzag.map(|(right, down)| (left + right, gap + down)));
        }
        spine.push((left, bottom - AREA.1));
        canvas.rule(&spine);
        canvas.text((left - LEFT + 14.0, bottom - AREA.1 / 2.0), Anchor::Middle, -90, &self.label);
        self.draw_series(canvas, left, x, scale, y);
    }

    fn draw_series(
        &self,
        canvas: &mut Canvas,
        left: f64,
        x: &Abscissa,
        scale: Scale,
        y: impl Fn(f64) -> f64,
    ) {
        let count = self.series.len() as f64;
        let spacing = (AREA.0 / x.values.len() as f64 / (count + 1.0)).min(14.0);
        for (index, (estimates, style)) in self.series.iter().zip(&STYLES).enumerate() {
            let aside =
                if x.continuous { 0.0 } else { (index as f64 - (count - 1.0) / 2.0) * spacing };
            let points: Vec<_> = (x.values.iter())
                .map(|&(at, x)| estimates[at].map(|estimate| (left + x + aside, estimate)))
                .collect();
            // A point whose runs all failed leaves a gap in the line.
            for stretch in points.split(Option::is_none).filter(|_| x.continuous) {
                let spots = stretch.iter().flatten().map(|(x, estimate)| (*x, y(estimate.mean)));
                canvas.curve(&spots.collect::<Vec<_>>(), style);
            }
            for (x, Estimate { mean, margin, .. }) in points.into_iter().flatten() {
                if let Some(margin) = margin.filter(|&margin| margin > 0.0) {
                    let (low, high) = (mean - margin, mean + margin);
                    canvas.error_bar((x, y(high)), y(low), !scale.reaches(low), style);
                }
                canvas.marker((x, y(mean)), style);
            }
        }
    }
}
