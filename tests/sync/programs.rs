//! Random programs, which are compiled once with each crate's `sync` and `Ptr`.

use std::cell::RefCell;
use std::fmt::Debug;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;

use super::{Ptr, sync};
use crate::world::World;

fn debug(value: &impl Debug) -> String {
    format!("{value:?}")
}

fn is_ok<T, E>(result: &Result<T, E>) -> String {
    result.is_ok().to_string()
}

pub(crate) fn semaphore(seed: u64) -> Vec<String> {
    let semaphore = &Ptr::new(sync::Semaphore::new(seed as usize % 5));
    World::new(seed).run(
        |world| match (world.below(60), world.below(4) as u32) {
            (0, 0) => semaphore.close(),
            (0..4, n) => semaphore.add_permits(n as usize),
            (4..7, n) => world.note(semaphore.forget_permits(n as usize)),
            (7..14, n) => world.keep(semaphore.try_acquire_many(n)),
            (14..20, n) => world.keep(semaphore.try_acquire_many(2).map(|mut permit| {
                let part = permit.split(n as usize);
                match (part, n) {
                    (Some(part), 1) => part.forget(),
                    (Some(part), 2) => permit.merge(part),
                    _ => {}
                }
                permit
            })),
            (20..40, n) => world.start(semaphore.acquire_many(n), is_ok),
            (_, n) => world.start(semaphore.clone().acquire_many_owned(n), is_ok),
        },
        || (semaphore.available_permits(), semaphore.is_closed()),
    )
}

pub(crate) fn mutex(seed: u64) -> Vec<String> {
    let mutex = &Ptr::new(sync::Mutex::new((0, 0)));
    World::new(seed).run(
        |world| match world.below(6) {
            0 => world.keep(mutex.try_lock()),
            1 => world.keep(mutex.clone().try_lock_owned()),
            2 => world.start(mutex.lock(), debug),
            3 => world.start(mutex.clone().lock_owned(), debug),
            4 => {
                let bump = async {
                    let mut part = sync::MutexGuard::map(mutex.lock().await, |pair| &mut pair.0);
                    *part += 1;
                    part
                };
                world.start(bump, debug);
            }
            _ => {
                let bump = async {
                    let whole = mutex.clone().lock_owned().await;
                    sync::OwnedMutexGuard::try_map(whole, |(first, second)| {
                        *second += 1;
                        (*first % 2 == 0).then_some(second)
                    })
                };
                world.start(bump, debug);
            }
        },
        || debug(mutex),
    )
}

pub(crate) fn rwlock(seed: u64) -> Vec<String> {
    let lock = &Ptr::new(match seed % 4 {
        0 => sync::RwLock::new((0, 0)),
        readers => sync::RwLock::with_max_readers((0, 0), readers as u32),
    });
    World::new(seed).run(
        |world| match world.below(9) {
            0 => world.keep(lock.try_read()),
            1 => world.keep(lock.clone().try_write_owned()),
            2 | 3 => world.start(lock.read(), debug),
            4 => world.start(lock.clone().read_owned(), debug),
            5 => world.start(lock.write(), debug),
            6 => world.start(async { lock.write().await.downgrade() }, debug),
            7 => {
                let bump = async {
                    let mut part = sync::RwLockWriteGuard::map(lock.write().await, |it| &mut it.0);
                    *part += 1;
                    part
                };
                world.start(bump, debug);
            }
            _ => {
                let downgrade = async {
                    let whole = lock.clone().write_owned().await;
                    sync::OwnedRwLockWriteGuard::try_downgrade_map(whole, |pair| {
                        (pair.0 % 2 == 0).then_some(&pair.1)
                    })
                };
                world.start(downgrade, debug);
            }
        },
        || debug(lock),
    )
}

pub(crate) fn notify(seed: u64) -> Vec<String> {
    let notify = &Ptr::new(sync::Notify::new());
    World::new(seed).run(
        |world| match world.below(12) {
            0 | 1 => notify.notify_one(),
            2 | 3 => notify.notify_last(),
            4 => notify.notify_waiters(),
            5 | 6 => {
                let mut notified = Box::pin(notify.notified());
                world.note(notified.as_mut().enable());
                world.start(notified, debug);
            }
            7 | 8 => world.start(notify.clone().notified_owned(), debug),
            _ => world.start(notify.notified(), debug),
        },
        || (),
    )
}

pub(crate) fn once_cell(seed: u64) -> Vec<String> {
    let (cell, gate) = (&sync::OnceCell::new(), &sync::Notify::new());
    World::new(seed).run(
        |world| match world.below(40) {
            0 => world.note(cell.set(0)),
            1..10 => gate.notify_one(),
            n => {
                let compute = move || async move {
                    gate.notified().await;
                    if n < 14 { Ok(n) } else { Err(n) }
                };
                world.start(cell.get_or_try_init(compute), debug);
            }
        },
        || cell.get(),
    )
}

pub(crate) fn oneshot(seed: u64) -> Vec<String> {
    let new = || {
        let (sender, receiver) = sync::oneshot::channel();
        (Rc::new(RefCell::new(Some(sender))), Rc::new(RefCell::new(Some(receiver))))
    };
    let (mut sender, mut receiver) = new();
    World::new(seed).run(
        |world| match world.below(12) {
            0 | 1 => (sender, receiver) = new(),
            2 => world.note(sender.take().map(|sender| sender.send(7))),
            3 => drop(sender.take()),
            4 => drop(receiver.take()),
            5 => receiver.borrow_mut().iter_mut().for_each(|receiver| receiver.close()),
            6 => world.note(receiver.borrow_mut().as_mut().map(|receiver| receiver.try_recv())),
            7 => world.note((
                sender.borrow().as_ref().map(|it| it.is_closed()),
                receiver.borrow().as_ref().map(|it| (it.is_empty(), it.is_terminated())),
            )),
            8 => {
                let sender = sender.clone();
                let closed = poll_fn(move |cx| match &mut *sender.borrow_mut() {
                    Some(sender) => sender.poll_closed(cx),
                    None => ().into(),
                });
                world.start(closed, debug);
            }
            _ => {
                let receiver = receiver.clone();
                let value = poll_fn(move |cx| match &mut *receiver.borrow_mut() {
                    Some(it) if !it.is_terminated() => Pin::new(it).poll(cx).map(Some),
                    _ => None.into(),
                });
                world.start(value, debug);
            }
        },
        || (),
    )
}

/// The receiver's side of either kind of mpsc channel.
macro_rules! receive {
    ($world:ident, $receiver:ident) => {
        match $world.below(60) {
            0 => drop($receiver.take()),
            1 | 2 => $receiver.borrow_mut().iter_mut().for_each(|it| it.close()),
            3..15 => $world.note($receiver.borrow_mut().as_mut().map(|it| it.try_recv())),
            15..30 => {
                let (limit, mut buffer) = ($world.below(4), Vec::new());
                let batch = poll_fn(move |cx| match &mut *$receiver.borrow_mut() {
                    Some(it) => {
                        it.poll_recv_many(cx, &mut buffer, limit).map(|n| (n, buffer.clone()))
                    }
                    None => (0, Vec::new()).into(),
                });
                $world.start(batch, debug);
            }
            _ => {
                let next = poll_fn(move |cx| match &mut *$receiver.borrow_mut() {
                    Some(it) => std::pin::pin!(it.recv()).poll(cx),
                    None => None.into(),
                });
                $world.start(next, debug);
            }
        }
    };
}

pub(crate) fn bounded(seed: u64) -> Vec<String> {
    let (sender, receiver) = sync::mpsc::channel(1 + seed as usize % 4);
    let (weak, mut first) = (sender.downgrade(), Some(sender));
    let receiver = &RefCell::new(Some(receiver));
    World::new(seed).run(
        |world| match (world.below(100), weak.upgrade(), world.below(100)) {
            (0, ..) => drop(first.take()),
            (1..40, ..) | (_, None, _) => receive!(world, receiver),
            (40..50, Some(sender), n) => world.note(sender.try_send(n)),
            (50..55, Some(sender), _) => world.keep(sender.try_reserve_owned()),
            (55..60, Some(sender), _) => world.start(async move { sender.closed().await }, debug),
            (60..68, Some(sender), _) => world.start(sender.reserve_owned(), is_ok),
            (68..80, Some(sender), n) => {
                let batch = async move {
                    let permits = sender.reserve_many(n % 5).await?;
                    // Holds the permits for one more poll.
                    futures::pending!();
                    permits.take(2).for_each(|permit| permit.send(n));
                    Ok::<_, sync::mpsc::error::SendError<()>>(())
                };
                world.start(batch, debug);
            }
            (_, Some(sender), n) => world.start(async move { sender.send(n).await }, debug),
        },
        || {
            let receiver = receiver.borrow();
            let state = receiver.as_ref().map(|it| (it.len(), it.capacity(), it.is_closed()));
            (state, weak.strong_count(), weak.weak_count())
        },
    )
}

pub(crate) fn unbounded(seed: u64) -> Vec<String> {
    let (sender, receiver) = sync::mpsc::unbounded_channel();
    let (weak, mut first) = (sender.downgrade(), Some(sender));
    let receiver = &RefCell::new(Some(receiver));
    World::new(seed).run(
        |world| match (world.below(100), weak.upgrade()) {
            (0, _) => drop(first.take()),
            (1..50, _) | (_, None) => receive!(world, receiver),
            (50..55, Some(sender)) => world.start(async move { sender.closed().await }, debug),
            (55..60, Some(sender)) => world.keep(Ok::<_, ()>(sender.downgrade())),
            (n, Some(sender)) => world.note(sender.send(n)),
        },
        || {
            let state = receiver.borrow().as_ref().map(|it| (it.len(), it.is_closed()));
            (state, weak.strong_count(), weak.weak_count())
        },
    )
}

pub(crate) fn watch(seed: u64) -> Vec<String> {
    let (sender, receiver) = sync::watch::channel(0);
    let (sender, idle) = (&RefCell::new(Some(sender)), &RefCell::new(vec![receiver]));
    let mut world = World::new(seed);
    world.sorts_wakes = true;
    world.run(
        |world| {
            let (choice, n) = (world.below(100), world.below(4));
            let receiver = (choice >= 50).then(|| idle.borrow_mut().pop()).flatten();
            let Some(mut receiver) = receiver else {
                let Some(it) = sender.borrow().clone() else { return };
                return match choice % 50 {
                    0 => drop(sender.take()),
                    1..15 => world.note(it.send(n)),
                    15..20 => world.note(it.send_replace(n)),
                    20..28 => world.note(it.send_if_modified(|old| std::mem::replace(old, n) != n)),
                    28..31 => world.start(async move { it.closed().await }, debug),
                    _ => idle.borrow_mut().push(it.subscribe()),
                };
            };
            match choice {
                50..54 => return,
                54..57 => receiver.mark_changed(),
                57..60 => receiver.mark_unchanged(),
                60..65 => world.note(receiver.borrow_and_update().has_changed()),
                65..70 => idle.borrow_mut().push(receiver.clone()),
                _ => {
                    let wait = async move {
                        let seen = match choice % 2 {
                            0 => debug(&receiver.changed().await),
                            _ => {
                                let found = receiver.wait_for(|it| *it == n).await;
                                debug(&found.map(|it| (*it, it.has_changed())))
                            }
                        };
                        idle.borrow_mut().push(receiver);
                        seen
                    };
                    return world.start(wait, debug);
                }
            }
            idle.borrow_mut().insert(0, receiver);
        },
        || {
            let receivers =
                Vec::from_iter(idle.borrow().iter().map(|it| (*it.borrow(), it.has_changed())));
            (receivers, sender.borrow().as_ref().map(|it| (it.receiver_count(), it.sender_count())))
        },
    )
}

pub(crate) fn broadcast(seed: u64) -> Vec<String> {
    // The count of `value` shows when the channel drops its copies.
    let value = &Rc::new(());
    let (sender, receiver) = sync::broadcast::channel(1 + seed as usize % 5);
    let (weak, mut first) = (sender.downgrade(), Some(sender));
    let idle = &RefCell::new(vec![receiver]);
    World::new(seed).run(
        |world| {
            let choice = world.below(100);
            let receiver = (choice >= 50).then(|| idle.borrow_mut().pop()).flatten();
            match (choice, receiver, weak.upgrade()) {
                (50..56, Some(_), _) | (_, None, None) => {}
                (56..62, Some(it), _) => idle.borrow_mut().extend([it.resubscribe(), it]),
                (62..75, Some(mut it), _) => {
                    world.note(it.try_recv());
                    idle.borrow_mut().insert(0, it);
                }
                (_, Some(mut it), _) => {
                    let next = async move {
                        let next = it.recv().await;
                        idle.borrow_mut().insert(0, it);
                        next
                    };
                    world.start(next, debug);
                }
                (0, ..) => drop(first.take()),
                (1..4, _, Some(it)) => world.start(async move { it.closed().await }, debug),
                (4..45, _, Some(it)) => world.note(it.send((choice, value.clone()))),
                (_, _, Some(it)) => idle.borrow_mut().push(it.subscribe()),
            }
        },
        || {
            let receivers =
                Vec::from_iter(idle.borrow().iter().map(|it| (it.len(), it.is_closed())));
            let sender = weak.upgrade().map(|it| (it.len(), it.is_empty(), it.receiver_count()));
            (receivers, sender, Rc::strong_count(value))
        },
    )
}
