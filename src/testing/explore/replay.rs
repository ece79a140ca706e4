//! A schedule as a word that a shell leaves alone.
//!
//! The fields are in hexadecimal, between dashes: `v1`, the test, the seed, the polls of the
//! default run, the fit, each departure, and a checksum.

use std::fmt;
use std::sync::Once;

use super::schedule::{Action, Departure, Tag};
use super::session::Run;
use crate::testing::random::{hash, mix};
use crate::testing::trial::Test;
use crate::testing::watchdog::say;

pub(super) const VARIABLE: &str = "PHASELOOP_REPLAY";
/// Changes whenever a value would come to mean another run.
const VERSION: &str = "v1";

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Replay {
    pub(super) identity: u32,
    pub(super) seed: u64,
    pub(super) usual_polls: u64,
    pub(super) fit: u32,
    pub(super) departures: Vec<Departure>,
}

/// What the user wants of an exploring test.
pub(super) enum Request {
    Explore,
    Replay(Replay),
    Malformed(String),
}

/// Tells tests apart by names that edits to their code leave alone. The harness names the thread.
pub(super) fn identify(type_name: &str) -> u32 {
    mix(hash(type_name), hash(std::thread::current().name().unwrap_or_default())) as u32
}

/// Takes off what comes along when a value is pasted.
fn clean(value: &str) -> String {
    let is_stray = |c: char| c.is_whitespace() || "\"'`“”‘’".contains(c);
    let value = value.replace(is_stray, "").to_lowercase();
    let value = value.rsplit_once("phaseloop_replay=").map_or(&*value, |(_, value)| value);
    value.trim_matches(|c| ".,;:()<>".contains(c)).to_owned()
}

fn value_in_environment() -> String {
    clean(&std::env::var_os(VARIABLE).unwrap_or_default().to_string_lossy())
}

/// Whether the environment has a value for this test.
pub(in crate::testing) fn is_asked_to_replay(type_name: &str) -> bool {
    let value = value_in_environment();
    !value.is_empty() && Replay::parse(&value).is_ok_and(|it| it.identity == identify(type_name))
}

impl Request {
    pub(super) fn find(test: &Test, identity: u32) -> Self {
        if let Some(value) = &test.options.replay {
            return Self::read("the replay value", &clean(value));
        }
        let value = value_in_environment();
        if value.is_empty() {
            return Self::Explore;
        }
        match Self::read(VARIABLE, &value) {
            Self::Replay(replay) if replay.identity != identity => {
                static SAID: Once = Once::new();
                SAID.call_once(|| {
                    say(&format!(
                        "phaseloop: {VARIABLE} is from another test and does not fit the one at \
                         {}. Every test but its own explores as usual.",
                        test.site
                    ));
                });
                Self::Explore
            }
            request => request,
        }
    }

    fn read(what: &str, value: &str) -> Self {
        match Replay::parse(value) {
            Ok(replay) => Self::Replay(replay),
            Err(why) => Self::Malformed(format!(
                "{what} is malformed: {:?} {why}. Copy the whole value from the end of a failed \
                 exploration's report.",
                String::from_iter(value.chars().take(200))
            )),
        }
    }
}

impl Replay {
    /// Whether `run` went as the recorded one did, up to its last departure.
    pub(super) fn fits(&self, run: &Run) -> bool {
        run.departures == self.departures && run.fit == self.fit
    }

    fn parse(value: &str) -> Result<Self, String> {
        let version = value.split('-').next().unwrap_or_default();
        if version != VERSION {
            return Err(match version.strip_prefix('v').map(str::parse::<u32>) {
                Some(Ok(_)) => {
                    format!("is from a version of phaseloop that does not write {VERSION}")
                }
                _ => format!("does not start with `{VERSION}-`"),
            });
        }
        (value.rsplit_once('-'))
            .filter(|(fields, sum)| *sum == checksum(fields))
            .and_then(|(fields, _)| Self::parse_fields(fields))
            .ok_or_else(|| "has been cut short or changed".to_owned())
    }

    fn parse_fields(fields: &str) -> Option<Self> {
        let mut fields = fields.split('-').skip(1);
        let mut number = || u64::from_str_radix(fields.next()?, 16).ok();
        let (identity, seed, usual_polls, fit) = (number()?, number()?, number()?, number()?);
        let departures = fields.map(parse_departure).collect::<Option<_>>()?;
        Some(Self { identity: identity as u32, seed, usual_polls, fit: fit as u32, departures })
    }
}

fn checksum(fields: &str) -> String {
    format!("{:04x}", hash(fields) as u16)
}

fn parse_departure(field: &str) -> Option<Departure> {
    let (point, rest) = field.split_at(field.find(|c: char| !c.is_ascii_hexdigit())?);
    let (letter, number) = rest.split_at_checked(1)?;
    let number = u64::from_str_radix(number, 16).ok()?;
    let action = match letter {
        "w" => Action::Delay(number),
        "o" => Action::Overtake(Tag(number as u32)),
        "h" => Action::Hold,
        "l" => Action::Late(number),
        "s" => Action::Start(Tag(number as u32)),
        "r" => Action::Draw(number),
        "k" => Action::Choose(number),
        "p" => Action::Preempt(number),
        "x" => Action::Fault { kind: (number >> 32) as u8, detail: number as u32 },
        _ => return None,
    };
    Some(Departure { point: Tag(u32::from_str_radix(point, 16).ok()?), action })
}

impl fmt::Display for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { identity, seed, usual_polls, fit, .. } = self;
        let mut fields = format!("{VERSION}-{identity:x}-{seed:x}-{usual_polls:x}-{fit:x}");
        for Departure { point, action } in &self.departures {
            let (letter, number) = match *action {
                Action::Delay(micros) => ('w', micros),
                Action::Overtake(tag) => ('o', tag.0.into()),
                Action::Hold => ('h', 0),
                Action::Late(micros) => ('l', micros),
                Action::Start(tag) => ('s', tag.0.into()),
                Action::Draw(number) => ('r', number),
                Action::Choose(number) => ('k', number),
                Action::Preempt(count) => ('p', count),
                Action::Fault { kind, detail } => ('x', u64::from(kind) << 32 | u64::from(detail)),
            };
            fields += &format!("-{:x}{letter}{number:x}", point.0);
        }
        write!(f, "{fields}-{}", checksum(&fields))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_action_survives_as_text_and_no_part_of_a_value_passes_for_one() {
        use Action::{Choose, Delay, Draw, Hold, Late, Overtake, Preempt, Start};
        let actions = [
            Delay(1),
            Overtake(Tag(!0)),
            Hold,
            Late(30),
            Start(Tag(0)),
            Draw(!0),
            Choose(2),
            Preempt(0),
            Action::Fault { kind: 9, detail: !0 },
        ];
        let departures = actions.map(|action| Departure { point: Tag(0xabc), action }).to_vec();
        let replay = Replay { identity: 1, seed: !0, usual_polls: 9, fit: 7, departures };
        let text = replay.to_string();
        assert_eq!(Replay::parse(&text), Ok(replay));
        assert!((0..text.len()).all(|end| Replay::parse(&text[..end]).is_err()));
    }
}
