// The rules of ../README.md as a program. R1 to R12 in the comments are their numbers there.
//
//   node model.mjs [--legacy] < cases.jsonl      checks every "expect" against the rules
//   node model.mjs [--legacy] --fill < in.jsonl  prints the scenarios with "expect" from the rules
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

// Returns the labels that a scenario logs. `watch` is told what the timers do; see left-out.mjs.
export function simulate(scenario, { legacy = false, watch = () => {} } = {}) {
  const labels = [];
  const queues = { tick: [], micro: [], immediate: [], io: [], close: [] };
  const byId = new Map();
  const waiters = new Map();
  const fired = new Set();
  let timers = []; // Each entry is one arming of a task, in arming order.
  let now = 0;

  // A task is live until its last run starts or it is cancelled.
  const live = (task) => task.left > 0;
  const holdsLoop = (task) => live(task) && !task.unref;
  const pending = (timer) => live(timer.task) && timer.task.timer === timer;

  function schedule(kind, op, callback) {
    const task = { callback, left: op.times ?? 1, unref: op.unref, repeats: kind === 'interval' };
    if (op.id !== undefined) byId.set(op.id, task);
    if (kind in queues) queues[kind].push(task);
    else arm(task, Math.max(op.ms, 1), now); // R5
  }

  function arm(task, ms, from) {
    task.timer = { task, ms, deadline: from + ms };
    timers.push(task.timer);
    watch('arm', { timer: task.timer, now });
  }

  function run(body, from) {
    for (let i = from; i < body.length; i++) {
      const op = body[i];
      const rest = () => run(body, i + 1);
      const target = byId.get(op.id);
      switch (op.op) {
        case 'log': labels.push(op.label); break;
        case 'now': labels.push(`@${now}`); break;
        case 'busy': now += op.ms; break;
        case 'cancel': if (target) target.left = 0; break; // R11
        case 'refresh': // R11
          if (!target || !live(target)) break;
          watch('refresh', { timer: target.timer, now });
          arm(target, target.timer.ms, now);
          break;
        case 'fire': // R3
          if (waiters.has(op.event) && !fired.has(op.event)) schedule('micro', op, waiters.get(op.event));
          fired.add(op.event);
          break;
        case 'wait':
          if (fired.has(op.event)) break;
          waiters.set(op.event, rest);
          return;
        case 'await': schedule(op.on, op, rest); return;
        default: schedule(op.op, op, () => run(op.body, 0));
      }
    }
  }

  function call(task) {
    if (!live(task)) return;
    task.left--;
    task.callback();
  }

  function checkpoint() { // R1, R2
    while (queues.tick.length + queues.micro.length > 0) {
      while (queues.tick.length > 0) call(queues.tick.shift());
      while (queues.micro.length > 0) call(queues.micro.shift());
    }
  }

  function timersPhase() { // R6
    const due = timers.filter((t) => pending(t) && t.deadline <= now);
    due.sort((a, b) => a.deadline - b.deadline); // Stable, so ties stay in arming order.
    watch('phase-start', { due, now });
    due.forEach((timer, i) => {
      if (!pending(timer)) return;
      const started = now;
      watch('callback-start', { timer, now });
      call(timer.task);
      if (live(timer.task)) arm(timer.task, timer.ms, started); // R7
      watch('callback-end', { timer, now });
      if (!legacy || due[i + 1]?.ms !== timer.ms) checkpoint();
    });
    timers = timers.filter(pending);
    watch('phase-end', { timers, now });
  }

  function runBatch(tasks, checkpointAfterEach) {
    for (const task of tasks) {
      call(task);
      if (checkpointAfterEach) checkpoint();
    }
    checkpoint();
  }

  const hasWorkNow = () => [...queues.immediate, ...queues.io, ...queues.close].some(holdsLoop);
  const alive = () => hasWorkNow() || timers.some((t) => holdsLoop(t.task)); // R12

  function pollPhase() { // R8
    if (alive() && !hasWorkNow()) {
      const until = Math.max(now, Math.min(...timers.filter(pending).map((t) => t.deadline)));
      watch('sleep', { until, immediates: queues.immediate.filter(live), now });
      now = until;
    }
    runBatch(queues.io.splice(0), true);
  }

  run(scenario.main, 0); // R4
  checkpoint();
  if (!alive()) return labels;
  timersPhase();
  do {
    pollPhase();
    runBatch(queues.immediate.splice(0), !legacy); // R9
    runBatch(queues.close.splice(0).reverse(), true); // R10
    timersPhase();
  } while (alive());
  return labels;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const legacy = process.argv.includes('--legacy');
  const cases = readFileSync(0, 'utf8').split('\n').filter(Boolean).map((line) => JSON.parse(line));
  if (process.argv.includes('--fill')) {
    for (const c of cases) console.log(JSON.stringify({ ...c, expect: simulate(c, { legacy }) }));
  } else {
    const wrong = cases.filter((c) => JSON.stringify(simulate(c, { legacy })) !== JSON.stringify(c.expect));
    for (const { name } of wrong.slice(0, 20)) console.log(`differs: ${name}`);
    console.log(`${cases.length - wrong.length} of ${cases.length} agree`);
    process.exitCode = wrong.length > 0 ? 1 : 0;
  }
}
