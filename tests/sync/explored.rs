//! What the test runner finds.

use std::rc::Rc;

use phaseloop::sync::Mutex;
use phaseloop::testing::Runner;

#[test]
fn a_hang_on_a_lock_fails_with_its_cycle() {
    let line = line!();
    let outcome = Runner::new().check(|| async {
        let mutex = Rc::new(Mutex::new(()));
        let _first = mutex.clone().lock_owned().await;
        let _second = mutex.lock().await;
    });
    let (_, cycle) = outcome.report().split_once("form a cycle:").expect(outcome.report());
    let (wait, holder) = cycle.split_once("held by").expect(cycle);
    assert!(wait.contains(&format!("a `Mutex` ({}:{}:", file!(), line + 4)), "{cycle}");
    assert!(holder.contains(&format!("({}:{}:", file!(), line + 3)), "{cycle}");
}
