//! The parts of a timeline of any length that a report needs: those around its marks, and its end.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fmt;
use std::rc::Rc;

use super::timeline::Timeline;
use crate::runtime::Core;

/// A timeline of up to this many lines is shown whole.
const WHOLE: usize = 40;
/// The lines shown before and after each of the first `MOST_MARKS` marks, and at the end.
const BEFORE: usize = 5;
const AFTER: usize = 8;
const MOST_MARKS: usize = 6;
const LAST: usize = 16;

struct Line {
    number: usize,
    text: String,
    is_near_mark: bool,
}

#[derive(Default)]
pub(crate) struct Excerpt {
    /// The latest `WHOLE` lines, and the earlier ones that are near a mark.
    recent: VecDeque<Line>,
    earlier: Vec<Line>,
    count: usize,
    marks: usize,
    /// The lines before this number are near the last mark.
    near_until: usize,
}

impl Excerpt {
    pub(crate) fn attach(core: &Rc<Core>) -> Rc<RefCell<Self>> {
        let excerpt = Rc::new(RefCell::new(Self::default()));
        let shared = excerpt.clone();
        Timeline::attach(core, core.simulation().is_some(), move |line| {
            // The drop of a main future that has panicked would look like one more poll.
            if !std::thread::panicking() {
                shared.borrow_mut().push(line.to_owned());
            }
        });
        excerpt
    }

    /// Adds a line that says `what` happens at this point.
    pub(crate) fn mark(&mut self, what: fmt::Arguments<'_>) {
        self.marks += 1;
        if self.marks <= MOST_MARKS {
            self.recent.iter_mut().rev().take(BEFORE).for_each(|line| line.is_near_mark = true);
            self.near_until = self.count + 1 + AFTER;
        }
        self.push(format!("{:>13}  {what}\n", ">>>"));
    }

    /// `text` ends with a newline.
    fn push(&mut self, text: String) {
        let is_near_mark = self.count < self.near_until;
        self.recent.push_back(Line { number: self.count, text, is_near_mark });
        self.count += 1;
        if self.recent.len() > WHOLE {
            self.earlier.extend(self.recent.pop_front().filter(|line| line.is_near_mark));
        }
    }
}

impl fmt::Display for Excerpt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_shown = |line: &&Line| {
            line.is_near_mark || self.count <= WHOLE || line.number + LAST >= self.count
        };
        let mut next = 0;
        for line in self.earlier.iter().chain(&self.recent).filter(is_shown) {
            if line.number > next {
                writeln!(f, "{:15}({} lines left out)", "...", line.number - next)?;
            }
            f.write_str(&line.text)?;
            next = line.number + 1;
        }
        Ok(())
    }
}
