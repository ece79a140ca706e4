//! What the test runner finds.

use std::rc::Rc;

use phaseloop::spawn;
use phaseloop::sync::Mutex;
use phaseloop::testing::{Order, Runner};

#[test]
fn a_hang_on_a_lock_fails_with_its_cycle() {
    let line = line!();
    let outcome = Runner::new().stall_ms(0).check(|| async {
        let mutex = Rc::new(Mutex::new(()));
        let _first = mutex.clone().lock_owned().await;
        let _second = mutex.lock().await;
    });
    let report = outcome.report();
    let (_, cycle) = report.split_once("form a cycle:").expect(report);
    assert!(report.contains("\n    awaits "), "{report}");
    let (wait, holder) = cycle.split_once("held by").expect(cycle);
    assert!(wait.contains(&format!("a `Mutex` ({}:{}:", file!(), line + 4)), "{cycle}");
    assert!(holder.contains(&format!("({}:{}:", file!(), line + 3)), "{cycle}");
}

#[test]
fn any_order_preempts_between_two_free_locks() {
    let body = || async {
        let locks = Rc::new([Mutex::new(()), Mutex::new(())]);
        let both = |first: usize, locks: Rc<[Mutex<()>; 2]>| async move {
            let _first = locks[first].lock().await;
            let _second = locks[1 - first].lock().await;
        };
        for task in [0, 1].map(|first| spawn(both(first, locks.clone()))) {
            task.await.unwrap();
        }
    };
    assert!(Runner::new().stall_ms(0).explore(1000).order(Order::Node).check(body).passed());
    let found = Runner::new().stall_ms(0).explore(1000).order(Order::Any).check(body);
    assert!(found.report().contains("form a cycle"), "{found}");
    assert!(found.departures().iter().any(|it| it.contains("was preempted at tests/")), "{found}");
}
