use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use futures::StreamExt;
use phaseloop::wakeup;

use crate::support::*;

#[test]
fn sends_coalesce_and_land_in_poll() {
    run(async {
        let (sender, mut wakeups) = wakeup();
        (0..3).for_each(|_| sender.send());
        assert_eq!(in_poll(wakeups.recv()).await, Some(()));
        sender.clone().send();
        assert_eq!(in_poll(wakeups.next()).await, Some(()));
        drop(sender);
        assert_eq!(in_poll(wakeups.recv()).await, None);
        Ok(())
    });
}

#[test]
fn no_send_from_another_thread_is_lost() {
    let (sender, mut wakeups) = wakeup();
    let (count, idle_sender) = (Arc::new(AtomicU32::new(0)), sender.clone());
    let written = count.clone();
    std::thread::spawn(move || {
        for number in 1..=50_000 {
            written.store(number, Relaxed);
            sender.send();
        }
    });
    run(async {
        while count.load(Relaxed) < 50_000 {
            in_poll(wakeups.recv()).await;
        }
        Ok(())
    });
    drop(idle_sender);
}

#[test]
fn holds_the_loop_only_while_awaited() {
    let never = || async {
        let (_sender, mut wakeups) = wakeup();
        wakeups.recv().await
    };
    check_holds(never);
    check_is_no_real_work(never());

    let (sender, mut wakeups) = wakeup();
    check_lets_go(abandon(wakeups.recv()));
    sender.send();
    // Now on a second loop.
    assert_eq!(phaseloop::run(wakeups.recv()), Some(()));
}
