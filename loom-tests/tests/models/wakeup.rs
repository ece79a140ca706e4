//! `wakeup()`.

use std::sync::Arc;

use loom::thread;
use phaseloop::{Phase, block_on, current_phase, wakeup};

use crate::support::{Flag, Plain, model, model_within};

#[test]
fn a_send_arrives_in_poll_with_what_was_written_before_it() {
    model(|| {
        let ((sender, mut wakeups), data) = (wakeup(), Arc::new(Plain::new(0)));
        let written = data.clone();
        let sending = thread::spawn(move || {
            written.add(7);
            sender.send();
            sender
        });
        block_on(async {
            assert_eq!(wakeups.recv().await, Some(()));
            assert_eq!((data.get(), current_phase()), (7, Some(Phase::Poll)));
        });
        sending.join().unwrap();
    });
}

#[test]
fn sends_coalesce_and_the_last_is_never_lost() {
    model_within(Some(4), || {
        let ((sender, mut wakeups), last) = (wakeup(), Flag::default());
        let theirs = last.clone();
        thread::spawn(move || {
            sender.send();
            theirs.set();
            sender.send();
        });
        block_on(async {
            let (mut items, mut saw_last) = (0, false);
            while wakeups.recv().await.is_some() {
                (items, saw_last) = (items + 1, last.is_set());
                assert!(items <= 2);
            }
            assert!(saw_last);
        });
    });
}

#[test]
fn sends_from_two_threads_make_one_item() {
    model(|| {
        let (sender, mut wakeups) = wakeup();
        let threads = [sender.clone(), sender].map(|sender| thread::spawn(move || sender.send()));
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        block_on(async {
            assert_eq!(wakeups.recv().await, Some(()));
            assert_eq!(wakeups.recv().await, None);
        });
    });
}

#[test]
fn a_send_against_shutdown_reaches_the_next_loop() {
    model(|| {
        let (sender, mut wakeups) = wakeup();
        let is_early = block_on(std::future::poll_fn(|cx| {
            let (polled, sender) = (wakeups.poll_recv(cx), sender.clone());
            thread::spawn(move || sender.send());
            std::task::Poll::Ready(polled.is_ready())
        }));
        assert!(!is_early);
        assert_eq!(block_on(wakeups.recv()), Some(()));
    });
}
