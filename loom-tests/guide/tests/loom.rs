#![cfg(any(loom, phaseloop_loom))]

use std::time::Duration;

use loom::sync::Arc;
use oneshot::Oneshot;

#[test]
#[should_panic(expected = "deadlock")]
fn the_racy_receiver_loses_a_wakeup() {
    loom::model(|| {
        let channel = Arc::new(Oneshot::default());
        let sender = channel.clone();
        loom::thread::spawn(move || sender.send(7));
        assert_eq!(phaseloop::block_on(channel.recv_racy()), 7);
    });
}

#[test]
fn the_value_arrives() {
    loom::model(|| {
        let channel = Arc::new(Oneshot::default());
        let sender = channel.clone();
        loom::thread::spawn(move || sender.send(7));
        assert_eq!(phaseloop::block_on(channel.recv()), 7);
    });
}

#[test]
fn the_value_beats_the_timeout() {
    loom::model(|| {
        phaseloop::block_on(async {
            let channel = Arc::new(Oneshot::default());
            let (sender, hold) = (channel.clone(), phaseloop::time::hold());
            loom::thread::spawn(move || {
                sender.send(7);
                drop(hold);
            });
            let reply = phaseloop::time::timeout(Duration::from_secs(30), channel.recv());
            assert_eq!(reply.await, Ok(7));
        });
    });
}

#[cfg(phaseloop_loom)]
#[test]
fn tokio_is_in_the_tree() {
    loom::model(|| {
        let (sender, receiver) = tokio::sync::oneshot::channel();
        let received = phaseloop::block_on(async {
            phaseloop::spawn_blocking(move || sender.send(7));
            receiver.await
        });
        assert_eq!(received, Ok(7));
    });
}

#[test]
fn the_manual_quotes_this_crate() {
    let files =
        [include_str!("../Cargo.toml"), include_str!("../src/lib.rs"), include_str!("loom.rs")];
    let blocks = include_str!("../../../docs/loom.md").split("```").skip(1).step_by(2);
    let snippets = Vec::from_iter(
        blocks.filter_map(|block| block.strip_prefix("rust\n").or(block.strip_prefix("toml\n"))),
    );
    assert!(snippets.len() >= 5);
    for snippet in snippets {
        assert!(files.iter().any(|file| file.contains(snippet)), "not in this crate:\n{snippet}");
    }
}
