//! The marks that plots are made of, as SVG.

use std::fmt;

const INK: &str = "#222";
pub(super) const FONT_SIZE: f64 = 13.0;

/// A colour, a marker and a dash. Any one of them tells the series apart, so they survive
/// colour-blindness and grey print. The colours are Okabe and Ito's.
pub(super) struct Style(&'static str, &'static str, &'static str);

pub(super) const STYLES: [Style; 7] = [
    Style("#0072b2", "m-3.8 0a3.8 3.8 0 1 0 7.6 0a3.8 3.8 0 1 0-7.6 0z", "none"),
    Style("#d55e00", "m-3.4-3.4h6.8v6.8h-6.8z", "7 3"),
    Style("#009e73", "m0-4.8l4.6 8h-9.2z", "2 2.5"),
    Style("#cc79a7", "m0-5l5 5l-5 5l-5-5z", "8 3 2 3"),
    Style("#000000", "m-3.8-3.8l7.6 7.6m0-7.6l-7.6 7.6", "4 4"),
    Style("#e69f00", "m0 4.8l4.6-8h-9.2z", "12 3"),
    Style("#56b4e9", "m-5 0h10m-5-5v10", "8 3 2 3 2 3"),
];

/// Pixels from the left and from the top.
pub(super) type Spot = (f64, f64);

/// Which part of a text is at its spot.
#[derive(Clone, Copy)]
pub(super) enum Anchor {
    Start,
    Middle,
    End,
}

#[derive(Default)]
pub(super) struct Canvas(String);

impl Canvas {
    pub(super) fn finish(self, title: &str, (width, height): Spot) -> String {
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width:.0}\" height=\"{height:.0}\" \
             viewBox=\"0 0 {width:.0} {height:.0}\" role=\"img\" font-size=\"{FONT_SIZE}\" \
             font-family=\"Helvetica, Arial, sans-serif\" fill=\"{INK}\">\n<title>{}</title>\n\
             <rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n{}</svg>\n",
            escape(title),
            self.0
        )
    }

    /// Text that is centred on its spot's height, and then turned about it by `degrees`.
    pub(super) fn text(&mut self, (x, y): Spot, anchor: Anchor, degrees: i32, text: &str) {
        let (anchor, text) = (["start", "middle", "end"][anchor as usize], escape(text));
        let turn = if degrees == 0 { String::new() } else { format!(" rotate({degrees})") };
        self.0 += &format!(
            "<text transform=\"translate({x:.1} {y:.1}){turn}\" y=\"4.5\" \
             text-anchor=\"{anchor}\">{text}</text>\n"
        );
    }

    /// An axis or a tick.
    pub(super) fn rule(&mut self, spots: &[Spot]) {
        self.path(Through(spots), INK, 1.0, "none");
    }

    pub(super) fn grid_line(&mut self, spots: &[Spot]) {
        self.path(Through(spots), "#e4e4e4", 1.0, "none");
    }

    pub(super) fn curve(&mut self, spots: &[Spot], &Style(colour, _, dash): &Style) {
        if spots.len() > 1 {
            self.path(Through(spots), colour, 1.6, dash);
        }
    }

    /// It is hollow, so that series which coincide can all be seen.
    pub(super) fn marker(&mut self, (x, y): Spot, &Style(colour, shape, _): &Style) {
        self.path(format_args!("M{x:.1} {y:.1}{shape}"), colour, 1.5, "none");
    }

    /// From `high` down to `low`. If it is cut short there, that end has no cap.
    pub(super) fn error_bar(&mut self, (x, high): Spot, low: f64, is_cut: bool, style: &Style) {
        let cap = if is_cut { "" } else { "m-3 0h6" };
        let bar = format_args!("M{x:.1} {high:.1}m-3 0h6m-3 0V{low:.1}{cap}");
        self.path(bar, style.0, 0.9, "none");
    }

    fn path(&mut self, path: impl fmt::Display, colour: &str, width: f64, dash: &str) {
        let dash =
            if dash == "none" { String::new() } else { format!(" stroke-dasharray=\"{dash}\"") };
        self.0 += &format!(
            "<path d=\"{path}\" fill=\"none\" stroke=\"{colour}\" stroke-width=\"{width}\"{dash}/>\n"
        );
    }
}

/// Straight lines through some spots.
struct Through<'a>(&'a [Spot]);

impl fmt::Display for Through<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("M")?;
        self.0.iter().try_for_each(|(x, y)| write!(f, " {x:.1} {y:.1}"))
    }
}

/// A generous guess, since the reader's font is unknown.
pub(super) fn text_width(text: &str) -> f64 {
    let ems = |letter| match letter {
        'f' | 'i' | 'j' | 'l' | 'r' | 't' | ' ' | ',' | '.' | '-' => 0.32,
        'm' | 'w' | 'A'..='Z' => 0.8,
        _ if letter.is_ascii() => 0.58,
        _ => 1.0,
    };
    text.chars().map(ems).sum::<f64>() * FONT_SIZE
}

/// Makes text safe between the tags of SVG or HTML.
pub(in crate::sweep) fn escape(text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\r' | '\t'), "\u{fffd}")
}
