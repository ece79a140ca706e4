//! What the code under test asks to have decided: random draws, and choices whose default is zero.

use super::State;
use crate::runtime::observe::Site;
use crate::runtime::{Choice, Core};
use crate::testing::explore::schedule::{Action, Question, Tag};
use crate::testing::random::{Rng, hash, mix};

/// A draw or choice with at most this many outcomes has each of them on its menu.
const MOST_LISTED: u64 = 16;

impl State {
    /// Makes a menu of the numbers from 0 to `most`, other than `usual`.
    fn offer_numbers(&mut self, action: fn(u64) -> Action, most: u64, usual: u64) {
        let menu = self.choices.new_menu();
        (menu.most, menu.is_sample) = (Some(action(most)), most >= MOST_LISTED);
        let listed = (0..=most).take(if menu.is_sample { 2 } else { usize::MAX });
        for number in listed.chain([most / 2, most]).filter(|number| *number != usual) {
            menu.offer(action(number));
        }
    }

    pub(super) fn draw(&mut self, core: &Core, most: u64, site: Site) -> u64 {
        let tag = self.task_table.next_draw(core);
        let usual = Rng(mix(self.history.seed, tag.0.into())).up_to(most);
        if self.is_over {
            return usual;
        }
        self.offer_numbers(Action::Draw, most, usual);
        let Some(Action::Draw(number)) = self.ask(|| tag, Question::Draw, site, tag) else {
            return usual;
        };
        let site = self.locate_here(site, core.tasks.running_id());
        self.choices.tell(move || {
            format!("the random draw at {site} gave {number} instead of {usual} (of 0 to {most})")
        });
        number
    }

    pub(super) fn choose(&mut self, core: &Core, choice: &Choice<'_>) -> u64 {
        let (running, kind) = (core.tasks.running_id(), Tag(hash(choice.kind) as u32));
        let (name, group) = match choice.subject {
            Some(subject) => (kind.with(hash(subject) as u32), kind),
            // A name has no line in it, so that a replay value survives an edit.
            None => (kind.with(self.task_table.get(running).tag.0), kind.with(choice.site.line())),
        };
        let count = self.choice_counts.entry(name).or_default();
        *count = count.wrapping_add(1);
        let tag = name.with(*count);
        self.offer_numbers(Action::Choose, choice.count.saturating_sub(1), 0);
        let Some(Action::Choose(number)) = self.ask(|| tag, Question::Choice, choice.site, group)
        else {
            return 0;
        };
        if self.choices.wants_words() {
            let (words, site) = ((choice.words)(number), self.locate_here(choice.site, running));
            self.choices.tell(move || format!("{words} ({site})"));
        }
        number
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::panic::Location;

    use crate::runtime::{Choice, current};
    use crate::testing::Runner;

    fn choose(kind: &'static str, link: &str, count: u64) -> u64 {
        let words = &|number| format!("{kind} {number} on {link}");
        let choice = Choice { kind, subject: Some(link), count, site: Location::caller(), words };
        current::expect("a choice", |core| core.choose(&choice))
    }

    #[test]
    fn a_choice_keeps_its_name_when_others_are_shrunk_away_and_is_made_as_small_as_it_can_be() {
        let outcome = Runner::new().explore(1_000).check(|| async {
            // Each loss brings more choices, which must not rename the one that matters.
            for _ in 0..20 {
                while choose("loss", "a to b", 2) == 1 {}
            }
            let delays = [(); 3].map(|()| choose("delay", "b to c", 1_000));
            assert!(delays[2] < 700);
        });
        let [words] = outcome.departures() else { panic!("{outcome}") };
        assert!(words.starts_with("delay 700 on b to c (src/"), "{words}");
    }

    #[test]
    fn the_default_run_has_no_choice_and_a_random_one_only_some_kinds() {
        let runs = RefCell::new(Vec::new());
        Runner::new().explore(200).search(crate::testing::Search::Random).run(|| async {
            let count = |kind| (0..100).map(|_| choose(kind, "a to b", 2)).sum::<u64>();
            runs.borrow_mut().push([count("loss"), count("reset")]);
        });
        let runs = runs.take();
        assert_eq!(runs[0], [0, 0]);
        assert!(runs.iter().any(|[losses, resets]| *losses > 15 && *resets == 0));
        assert!(runs.iter().any(|[losses, resets]| *losses > 15 && *resets > 15));
    }
}
