//! Connecting to whichever of several addresses answers first.

use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;

use crate::time::timeout;
use crate::util;

/// How long an address may be silent before the next is tried too. It is Node's default.
const HEAD_START: Duration = Duration::from_millis(250);

/// How long the silent addresses still get once the last has failed. Node gives them nothing, and
/// so cannot reach a distant server whose other address has no route. This allows for a lost packet.
const GRACE: Duration = Duration::from_millis(1500);

/// Gives the first connection that is made, or else the error of the last address.
pub(super) async fn race<T, F: Future<Output = io::Result<T>>>(
    first: SocketAddr,
    others: Vec<SocketAddr>,
    connect: impl Fn(SocketAddr) -> F,
) -> io::Result<T> {
    let mut attempts = vec![Box::pin(connect(first))];
    for address in others {
        if let Ok(Ok(stream)) = timeout(HEAD_START, settle(&mut attempts)).await {
            return Ok(stream);
        }
        attempts.push(Box::pin(connect(address)));
    }
    let error = match settle(&mut attempts).await {
        Err(error) if !attempts.is_empty() => error,
        result => return result,
    };
    let stragglers = async {
        while !attempts.is_empty() {
            if let Ok(stream) = settle(&mut attempts).await {
                return Some(stream);
            }
        }
        None
    };
    timeout(GRACE, stragglers).await.ok().flatten().ok_or(error)
}

/// Waits until any attempt succeeds or the newest fails. Those that fail are removed.
async fn settle<T>(
    attempts: &mut Vec<Pin<Box<impl Future<Output = io::Result<T>>>>>,
) -> io::Result<T> {
    poll_fn(|cx| {
        let mut index = 0;
        while let Some(attempt) = attempts.get_mut(index) {
            match attempt.as_mut().poll(cx) {
                Poll::Pending => index += 1,
                Poll::Ready(result) => {
                    attempts.remove(index);
                    if result.is_ok() || index == attempts.len() {
                        return Poll::Ready(result);
                    }
                }
            }
        }
        Poll::Pending
    })
    .await
}

/// Has the families take turns, as Node does for a name, so that a broken one costs one wait.
pub(super) fn alternate_families(first: SocketAddr, others: &mut Vec<SocketAddr>) {
    let (mut same, mut other) = (1, 0);
    let mut ranked = Vec::from_iter(others.drain(..).map(|address| {
        let is_other = address.is_ipv4() != first.is_ipv4();
        let count = if is_other { &mut other } else { &mut same };
        *count += 1;
        ((*count, is_other), address)
    }));
    util::sort_by_key(&mut ranked, |(rank, _)| *rank);
    others.extend(ranked.into_iter().map(|(_, address)| address));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::{Instant, sleep};

    /// Each address answers after so many milliseconds, and accepts or not. Gives the index of the
    /// address whose result is returned, and when.
    fn outcome(answers: &[(u64, bool)]) -> (Result<u16, String>, u128) {
        let address = |index| SocketAddr::from(([127, 0, 0, 1], index as u16));
        let connect = |address: SocketAddr| async move {
            let (index, (delay, accepts)) = (address.port(), answers[usize::from(address.port())]);
            sleep(Duration::from_millis(delay)).await;
            if accepts { Ok(index) } else { Err(io::Error::other(index.to_string())) }
        };
        crate::Builder::new().start_paused(true).build().unwrap().block_on(async {
            let (began, others) = (Instant::now(), (1..answers.len()).map(address).collect());
            let result = race(address(0), others, connect).await;
            (result.map_err(|error| error.to_string()), began.elapsed().as_millis())
        })
    }

    #[test]
    fn each_address_gets_a_head_start_and_the_last_all_the_time_it_needs() {
        const SILENT: (u64, bool) = (120_000, false);
        assert_eq!(outcome(&[(200, true), (1, true)]), (Ok(0), 200));
        assert_eq!(outcome(&[(10, false), (1, true)]), (Ok(1), 11));
        assert_eq!(outcome(&[SILENT, SILENT, (1, true)]), (Ok(2), 501));
        assert_eq!(outcome(&[SILENT, (9000, true)]), (Ok(1), 9250));
        assert_eq!(outcome(&[(300, false), SILENT, (1, true)]), (Ok(2), 501));
        assert_eq!(outcome(&[(9000, true), SILENT]), (Ok(0), 9000));
        assert_eq!(outcome(&[(1200, true), (1, false)]), (Ok(0), 1200));
        assert_eq!(outcome(&[(400, false), (1, false)]), (Err("1".into()), 400));
        assert_eq!(outcome(&[SILENT, (1, false)]), (Err("1".into()), 1751));
    }

    #[test]
    fn families_take_turns() {
        let parse = |text: &str| text.parse::<SocketAddr>().unwrap();
        let mut others = ["[::1]:2", "[::1]:3", "127.0.0.1:4", "127.0.0.1:5"].map(parse).to_vec();
        alternate_families(parse("[::1]:1"), &mut others);
        assert_eq!(Vec::from_iter(others.iter().map(SocketAddr::port)), [4, 2, 5, 3]);
    }
}
