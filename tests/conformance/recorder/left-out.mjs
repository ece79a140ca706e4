// Recognises the scenarios in which Node's timer bookkeeping can show through; ../README.md
// defines the classes. Only the scenario's own course under the rules is consulted, never Node.
import { simulate } from './model.mjs';

// Returns the names of the classes that a scenario falls in; none means it is kept.
export function leftOut(scenario, { legacy = false } = {}) {
  const found = new Set();
  const all = []; // Every arming, including those since cancelled or refreshed.
  const armedAt = new Map();
  const passedAt = new Map(); // The step at which an arming's callback ended or its deadline went by.
  let step = 0;
  let phase = null;
  let running = null;

  const unpassed = () => all.filter((t) => !passedAt.has(t));
  const pass = (timers) => timers.forEach((t) => passedAt.set(t, step));
  const unpassedAt = (t, at) => (passedAt.get(t) ?? Infinity) > at;

  const on = {
    arm({ timer, now }) {
      if (unpassed().some((t) => t.ms === timer.ms && t.deadline > timer.deadline)) found.add('interval-overtaken');
      if (phase && timer.task !== running?.task) phase.lastClockRead = now;
      all.push(timer);
      armedAt.set(timer, step);
    },
    refresh({ timer }) {
      if (phase?.due.includes(timer) && !running) found.add('refresh-when-due');
    },
    'phase-start'({ due, now }) {
      phase = { due, start: now, lastClockRead: now };
      due.forEach((x, i) => {
        for (const y of due.slice(i + 1).filter((t) => t.ms !== x.ms)) {
          const firstLikeY = all.find((t) => t.ms === y.ms && t.deadline === y.deadline);
          const aheadOfX = (p) => p.ms === x.ms && p.deadline < x.deadline && unpassedAt(p, armedAt.get(firstLikeY));
          const aheadOfY = (p) => p.ms === y.ms && p.deadline < y.deadline && p.deadline <= x.deadline;
          if (x.deadline === y.deadline && all.some(aheadOfX)) found.add('tie-across-durations');
          if (unpassed().some(aheadOfY)) found.add('late-across-durations');
        }
      });
    },
    'callback-start'({ timer, now }) {
      running = timer;
      if (timer.task.repeats) phase.lastClockRead = now;
    },
    'callback-end'({ timer }) {
      running = null;
      pass([timer]);
    },
    'phase-end'({ timers, now }) {
      if (timers.some((t) => t.deadline <= phase.lastClockRead)) found.add('overdue-after-arming');
      pass(unpassed().filter((t) => t.deadline <= phase.start));
      phase = null;
    },
    sleep({ until, immediates, now }) {
      const skipped = until > now ? unpassed().filter((t) => t.deadline < until) : [];
      if (skipped.length > 0 && immediates.length > 0) found.add('cancelled-timer-wakes-loop');
      pass(skipped);
    },
  };

  simulate(scenario, { legacy, watch: (what, detail) => (step++, on[what](detail)) });
  return [...found];
}
