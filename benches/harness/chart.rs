//! The headline ratios as an SVG bar chart. The scale is logarithmic, and bars start at 1x.

use crate::outcome::Outcome;
use crate::row::Target;
use crate::table::times;

const WIDTH: f64 = 820.0;
const PLOT_LEFT: f64 = 230.0;
const PLOT_RIGHT: f64 = 660.0;
const TOP: f64 = 64.0;
const PITCH: f64 = 22.0;

struct Bar<'a> {
    name: &'a str,
    peer: &'static str,
    ratio: f64,
    target: f64,
}

fn bar<'a>(outcome: &Outcome<'a>) -> Option<Bar<'a>> {
    let Target::Times(target, _) = outcome.row.target else { return None };
    let comparison = outcome.comparison().filter(|_| outcome.row.charted)?;
    let name = outcome.row.name.split_once('/')?.1;
    Some(Bar { name, peer: comparison.peer, ratio: comparison.ratio, target })
}

/// None if there is nothing to show.
pub(crate) fn render(outcomes: &[Outcome]) -> Option<String> {
    let bars: Vec<_> = outcomes.iter().filter_map(bar).collect();
    let powers = || bars.iter().flat_map(|bar| [bar.ratio.log2(), bar.target.log2()]);
    let low = powers().reduce(f64::min)?.floor().min(0.0);
    let high = powers().reduce(f64::max)?.ceil().max(1.0);
    let x = |ratio: f64| PLOT_LEFT + (ratio.log2() - low) / (high - low) * (PLOT_RIGHT - PLOT_LEFT);
    let bottom = TOP + PITCH * bars.len() as f64;

    let mut shapes = vec![
        r#"<rect width="100%" height="100%" fill="white"/>"#.to_owned(),
        text(16.0, 26.0, r#"font-size="16" font-weight="bold""#, "phaseloop beside its peers"),
        text(
            16.0,
            46.0,
            "",
            "Times as fast as the peer named. A black mark is the target; an orange bar misses it.",
        ),
    ];
    for ratio in (low as i32..=high as i32).map(|power| 2_f64.powi(power)) {
        let colour = if ratio == 1.0 { "#777" } else { "#ddd" };
        shapes.push(rectangle(x(ratio) - 0.5, TOP, 1.0, bottom - TOP, colour));
        shapes.push(text(x(ratio), bottom + 16.0, r#"text-anchor="middle""#, &format!("{ratio}x")));
    }
    for (index, bar) in bars.iter().enumerate() {
        let y = TOP + PITCH * index as f64;
        let colour = if bar.ratio >= bar.target { "#2b7bba" } else { "#e08a1e" };
        let (from, to) = (x(bar.ratio.min(1.0)), x(bar.ratio.max(1.0)));
        shapes.extend([
            text(PLOT_LEFT - 12.0, y + 15.0, r#"text-anchor="end""#, bar.name),
            rectangle(from, y + 4.0, to - from, PITCH - 8.0, colour),
            rectangle(x(bar.target) - 1.0, y + 2.0, 2.0, PITCH - 4.0, "black"),
            text(PLOT_RIGHT + 14.0, y + 15.0, "", &format!("{} {}", times(bar.ratio), bar.peer)),
        ]);
    }
    let size = format!(r#"width="{WIDTH}" height="{0}" viewBox="0 0 {WIDTH} {0}""#, bottom + 30.0);
    let style = r#"font-family="sans-serif" font-size="13""#;
    let shapes = shapes.join("\n");
    Some(format!("<svg xmlns=\"http://www.w3.org/2000/svg\" {size} {style}>\n{shapes}\n</svg>\n"))
}

fn text(x: f64, y: f64, attributes: &str, content: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y:.1}" {attributes}>{content}</text>"#)
}

fn rectangle(x: f64, y: f64, width: f64, height: f64, fill: &str) -> String {
    format!(
        r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" fill="{fill}"/>"#
    )
}
