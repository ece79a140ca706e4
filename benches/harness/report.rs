//! What goes in the tables: one for each group, then growth, missing figures and a summary.

use crate::growth::{self, Step};
use crate::outcome::{Outcome, verdict};
use crate::peers::RUNTIMES;
use crate::row::{Against, Row, Target};
use crate::table::{self, Format, number, times};

pub(crate) fn render(outcomes: &[Outcome], format: Format) -> String {
    let mut reasons = Vec::new();
    let groups = outcomes.chunk_by(|a, b| a.row.group() == b.row.group());
    let mut sections: Vec<_> =
        groups.map(|group| table::render(&group_table(group, &mut reasons), format)).collect();
    let steps = growth::worst_steps(outcomes);
    if !steps.is_empty() {
        sections.push(table::render(&growth_table(&steps), format));
    }
    let notes = reasons.iter().zip(1..).map(|(reason, note)| format!("- ({note}) {reason}\n"));
    sections.push(notes.collect());
    let lacks_peers = |outcome: &Outcome| {
        matches!(outcome.row.target, Target::Times(_, Against::Best))
            && outcome.result("glommio").is_none()
    };
    if outcomes.iter().any(lacks_peers) {
        sections
            .push("`best` is of those that ran; `--features more-peers` adds two.\n".to_owned());
    }
    sections.push(summary(outcomes));
    sections.retain(|section| !section.is_empty());
    format!("\n{}", sections.join("\n"))
}

/// A runtime that was tried and has no figure gets a dash, and the number of one of `reasons`.
fn group_table(group: &[Outcome], reasons: &mut Vec<String>) -> Vec<Vec<String>> {
    let tried = |name: &&str| group.iter().any(|outcome| outcome.result(name).is_some());
    let names: Vec<_> = RUNTIMES.iter().map(|runtime| runtime.name).filter(tried).collect();
    let heading = [&["row", "unit"], &names[..], &["ratio", "to", "noise", "target", "result"]];
    let mut lines = vec![heading.concat().into_iter().map(String::from).collect()];
    for outcome in group {
        let mut line = vec![outcome.row.name.clone(), outcome.row.unit.label.to_owned()];
        line.extend(names.iter().map(|name| match outcome.result(name) {
            None => String::new(),
            Some(Ok(figure)) => number(figure.median),
            Some(Err(reason)) => format!("- ({})", note(reasons, format!("{name}: {reason}"))),
        }));
        line.extend(outcome.comparison().map_or_else(Default::default, |comparison| {
            let noise = comparison.noise.map(|noise| format!("{:.0}%", noise * 100.0));
            [times(comparison.ratio), comparison.peer.to_owned(), noise.unwrap_or_default()]
        }));
        line.extend([target(outcome.row), outcome.verdict().to_owned()]);
        lines.push(line);
    }
    lines
}

fn note(reasons: &mut Vec<String>, reason: String) -> usize {
    1 + reasons.iter().position(|known| *known == reason).unwrap_or_else(|| {
        reasons.push(reason);
        reasons.len() - 1
    })
}

fn target(row: &Row) -> String {
    match row.target {
        Target::Times(factor, Against::Best) => format!("{factor}x best"),
        Target::Times(factor, Against::BestOnEpoll) => format!("{factor}x epoll"),
        Target::Times(factor, Against::Peer(peer)) => format!("{factor}x {peer}"),
        Target::Figure(limit) if row.unit.more_is_better => format!("≥ {limit}"),
        Target::Figure(limit) => format!("≤ {limit}"),
    }
}

fn growth_table(steps: &[Step]) -> Vec<Vec<String>> {
    let heading = ["growth in cost", "worst step", "phaseloop", "tokio", "logarithm", "result"];
    let line = |step: &Step| {
        let [from, to] = step.sizes.map(|size| number(size as f64));
        vec![
            step.series.to_owned(),
            format!("{from} to {to}"),
            times(step.growth),
            step.tokio_growth.map(times).unwrap_or_default(),
            times(step.allowed),
            verdict(Some(step.growth <= step.allowed)).to_owned(),
        ]
    };
    [heading.map(String::from).into()].into_iter().chain(steps.iter().map(line)).collect()
}

/// Lists the misses, furthest from its target first.
fn summary(outcomes: &[Outcome]) -> String {
    let with = |met| outcomes.iter().filter(move |outcome| outcome.met() == met);
    let share_of_target = |outcome: &Outcome| match (outcome.row.target, outcome.comparison()) {
        (Target::Times(factor, _), Some(comparison)) => comparison.ratio / factor,
        _ => 0.0,
    };
    let mut missed: Vec<_> = with(Some(false)).collect();
    missed.sort_by(|a, b| share_of_target(a).total_cmp(&share_of_target(b)));
    let (met, unjudged) = (with(Some(true)).count(), with(None).count());
    let mut text = format!("Rows: {met} met, {} missed, {unjudged} not judged.\n", missed.len());
    for outcome in missed {
        text += &format!("- {}; the target is {}\n", outcome.in_brief(), target(outcome.row));
    }
    text
}
