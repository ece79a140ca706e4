//! Turns the explorer's answer into a fault, and into words.
//!
//! Every detail follows from the answer's number, so a replay value repeats it.

use std::time::Duration;

use super::{ChaosRule, DiskFault, Kind, Point, Step, StepFault};
use crate::clock;
use crate::runtime::observe::{Cause, HostEventKind};
use crate::runtime::scope::Scope;
use crate::runtime::task::{Queue, Start};
use crate::runtime::{Core, current};
use crate::sim::fault::Undo;
use crate::sim::network::{HostId, SendFault};
use crate::sim::world::{Status, World};
use crate::util::Rng;

struct Injection<'a> {
    world: &'a World,
    core: &'a Core,
    point: Point<'a>,
    point_name: u64,
    rule: &'a ChaosRule,
    rng: Rng,
    /// How long the fault lasts.
    span: Duration,
}

/// `rules` are those that allow `kind` here. Returns what happens to the point's own step.
pub(super) fn inflict(
    world: &World,
    core: &Core,
    (point, point_name): (Point<'_>, u64),
    (kind, detail): (Kind, u32),
    rules: &[ChaosRule],
) -> Option<StepFault> {
    let mut rng = Rng(detail.into());
    let rule = rng.pick_from(rules.iter());
    let span = any_span(&mut rng, rule.faults.longest_time());
    let mut fault = Injection { world, core, point, point_name, rule, rng, span };
    match kind {
        Kind::Delay => return Some(StepFault::Send(fault.delay())),
        Kind::Datagram => return Some(StepFault::Send(fault.harm_datagram())),
        Kind::Partition => fault.partition(),
        Kind::Reset => fault.reset(),
        Kind::Kill => fault.take_down(Status::Killed, "was killed"),
        Kind::Power => fault.take_down(Status::Unpowered, "lost power"),
        Kind::Pause => fault.pause(),
        Kind::Clock => fault.step_clock(),
        Kind::Disk => return fault.fail_disk().map(StepFault::Disk),
    }
    None
}

/// Some bugs need a fault to outlast a timeout, and some need it to end before anybody notices.
fn any_span(rng: &mut Rng, longest: Duration) -> Duration {
    let millis = longest.as_millis().min(u128::from(u32::MAX)) as u64;
    if millis <= 1 {
        return longest;
    }
    Duration::from_millis(match rng.up_to(7) {
        0 | 1 => millis,
        2 => 1,
        3 => 1 + rng.up_to(millis - 1),
        _ => {
            let scale = 1 << rng.up_to(millis.ilog2().into());
            millis.min(scale + rng.up_to(scale))
        }
    })
}

impl Injection<'_> {
    /// Mostly a host that takes part in the step, since that step is what the point was chosen for.
    fn victim(&mut self, is_fit: impl Fn(HostId) -> bool) -> Option<HostId> {
        let is_fit = |host: &HostId| self.rule.has(*host) && is_fit(*host);
        let (own, peer) = (Some(self.point.host).filter(is_fit), self.point.peer().filter(is_fit));
        let all = Vec::from_iter(self.rule.hosts.iter().copied().filter(is_fit));
        let any = (!all.is_empty()).then(|| *self.rng.pick_from(all.iter()));
        match self.rng.up_to(7) {
            0 => any,
            1 | 2 => peer.or(own).or(any),
            _ => own.or(peer).or(any),
        }
    }

    fn stoppable_victim(&mut self) -> Option<HostId> {
        let world = self.world;
        self.victim(|host| host != HostId::BODY && world.is_running(host))
    }

    fn take_down(&mut self, status: Status, verb: &str) {
        let Some(host) = self.stoppable_victim() else { return };
        let name = self.world.name(host);
        self.tell(|| {
            let mut moment = self.moment(Some(host));
            if status == Status::Unpowered {
                moment += &self.world.describe_unsynced(host);
            }
            // The end of the chaos restarts it sooner.
            format!("{name} {verb} {moment}, and restarted within {:?}", self.span)
        });
        match status {
            Status::Unpowered => self.world.cut_power(self.core, host, Some(self.point_name)),
            _ => self.world.take_down(self.core, host, status),
        }
        self.end_in_time(Undo::Restart {
            host,
            changes: self.world.machine(host, |it| it.changes),
        });
    }

    fn fail_disk(&mut self) -> Option<DiskFault> {
        let (Step::Disk(step), host) = (self.point.step, self.point.host) else { return None };
        let (fault, action) = (step.any_fault(&mut self.rng), step.action);
        let (name, time, rest) = (self.world.name(host), self.world.elapsed(), fault.consequence());
        self.tell(|| format!("on {name}, the {action} failed at {time:?}{rest}"));
        let moment = HostEventKind::Moment;
        self.world.tell(self.core, host, moment, format_args!("its {action} failed{rest}"));
        Some(fault)
    }

    fn pause(&mut self) {
        let Some(host) = self.stoppable_victim() else { return };
        let name = self.world.name(host);
        self.tell(|| format!("{name} was paused for {:?} {}", self.span, self.moment(Some(host))));
        self.end_in_time(self.world.pause(host));
    }

    fn step_clock(&mut self) {
        let faults = &self.world.faults;
        let Some(host) = self.victim(|host| !faults.borrow().is_stepping_clock_of(host)) else {
            return self.tell(|| "a clock was left as it was".to_owned());
        };
        let size = any_span(&mut self.rng, self.rule.faults.longest_time());
        let (way, sign) = self.rng.pick(&[("forwards", 1), ("back", -1)]);
        let (name, millis) = (self.world.name(host), sign * size.as_millis() as i64);
        self.tell(|| {
            let moment = self.moment(Some(host));
            format!(
                "the wall clock of {name} stepped {way} by {size:?} {moment}, for {:?}",
                self.span
            )
        });
        self.world.step_clock(host, millis);
        self.end_in_time(Undo::StepBack { host, millis });
    }

    /// One side has only hosts of the rule, so that every link that is cut is theirs.
    fn partition(&mut self) {
        let Some(host) = self.victim(|_| true) else { return };
        let count = self.world.machines.borrow().len() as u32;
        let (mut near, mut far) = (vec![host], Vec::from_iter((0..count).map(HostId)));
        far.retain(|other| *other != host);
        let (everybody, rule) = (far.clone(), self.rule);
        match self.rng.up_to(7) {
            // Its clients still reach it, as they do a leader that has been deposed.
            0..=2 => far.retain(|other| rule.has(*other)),
            3 | 4 => {}
            5 => {
                let ends = [Some(self.point.host), self.point.peer()];
                let other = ends.into_iter().flatten().find(|end| *end != host);
                far = vec![other.unwrap_or_else(|| *self.rng.pick_from(far.iter()))];
            }
            _ => {
                near.extend(far.extract_if(.., |other| rule.has(*other) && self.rng.chance(0.3)));
                far.retain(|other| rule.has(*other) || self.rng.chance(0.5));
            }
        }
        if far.is_empty() {
            (near, far) = (vec![host], everybody);
        }
        let way = self.rng.up_to(5);
        if way == 0 {
            std::mem::swap(&mut near, &mut far);
        }
        self.tell(|| {
            let (near, far, moment) =
                (self.world.list(&near), self.world.list(&far), self.moment(None));
            match way {
                0 | 1 => format!("nothing got from {near} to {far} for {:?} {moment}", self.span),
                _ => format!("a partition parted {near} from {far} for {:?} {moment}", self.span),
            }
        });
        self.end_in_time(self.world.cut_links(&near, &far, way > 1));
    }

    fn reset(&mut self) {
        let (from, rule) = (self.point.host, self.rule);
        let chosen = match self.point.step {
            Step::Send(send) => Some((send.socket, from, send.to)),
            _ => {
                let mut all = Vec::from_iter(self.world.network.borrow().connections());
                all.retain(|(_, from, to)| rule.has(*from) || rule.has(*to));
                (!all.is_empty()).then(|| *self.rng.pick_from(all.iter()))
            }
        };
        let Some((socket, from, to)) = chosen else {
            return self.tell(|| "no connection was there to reset".to_owned());
        };
        self.tell(|| {
            let (from, to) = (self.world.name(from), self.world.name(to));
            format!("a connection between {from} and {to} was reset {}", self.moment(None))
        });
        self.world.network(self.core).reset(socket);
    }

    fn delay(&mut self) -> SendFault {
        self.tell_of_send(|| format!("was delayed by {:?}", self.span));
        let delay = self.world.network.borrow_mut().wire.delay();
        self.end_in_time(Undo::Unblock(delay));
        SendFault::Held(delay)
    }

    fn harm_datagram(&mut self) -> SendFault {
        match self.rng.up_to(2) {
            0 => {
                self.tell_of_send(|| "was lost".to_owned());
                SendFault::Lost
            }
            1 => self.delay(),
            _ => {
                self.tell_of_send(|| {
                    format!("was duplicated, and the copy came {:?} later", self.span)
                });
                let delay = self.world.network.borrow_mut().wire.delay();
                self.end_in_time(Undo::Unblock(delay));
                SendFault::Duplicated(delay)
            }
        }
    }

    /// Starts the task that ends the fault, which belongs to no host.
    fn end_in_time(&self, undo: Undo) {
        let (core, fault) = (self.core, self.world.begin_fault(undo));
        let (id, site, now) = (fault.id, self.rule.site, core.clock.latest());
        let end = clock::after(now, self.span);
        let mut wait = core.timers.start(core, Cause::Timer, site, now, end);
        let task = async move {
            std::future::poll_fn(|cx| current::expect("a fault", |core| wait.poll(core, cx))).await;
            drop(fault);
        };
        let timer = Scope::leave(|| core.tasks.spawn(task, site, Start::Queued(Queue::Microtask)));
        if let Some(fault) = self.world.faults.borrow_mut().by_id.get_mut(&id) {
            fault.origin = Some((self.rule.id, timer.abort_handle()));
        }
    }

    fn tell(&self, words: impl Fn() -> String) {
        self.core.schedule_hook().inspect(|hook| hook.describe_fault(&words));
    }

    fn tell_of_send(&self, what: impl Fn() -> String) {
        if let Step::Send(send) = self.point.step {
            self.tell(|| format!("{} {}", self.world.describe_send(self.point.host, send), what()));
        }
    }

    /// When the fault begins, told of `subject` if the words have one.
    fn moment(&self, subject: Option<HostId>) -> String {
        let time = self.world.elapsed();
        let actor = if subject == Some(self.point.host) {
            "it".into()
        } else {
            self.world.name(self.point.host)
        };
        match self.point.step {
            Step::Poll(_) => format!("at {time:?}"),
            Step::Disk(step) if subject == Some(self.point.host) => {
                format!("at {time:?}, just before its {}", step.action)
            }
            Step::Disk(step) => format!("at {time:?}, just before the {} on {actor}", step.action),
            Step::Send(send) => {
                let to = self.world.name(send.to);
                format!("at {time:?}, just before {actor} sent {} byte(s) to {to}", send.length)
            }
        }
    }
}
