const PAGE: usize = 512;
const END: u32 = u32::MAX;

enum Slot<T> {
    Vacant { next: u32 },
    Taken(T),
}

/// A slab in pages, so that one long-lived item pins one page and not all that a burst took.
pub(crate) struct Pages<T> {
    pages: Vec<Vec<Slot<T>>>,
    /// Pages that have room at their end.
    short: Vec<u32>,
    vacant: u32,
    len: usize,
    capacity: usize,
}

impl<T> Default for Pages<T> {
    fn default() -> Self {
        Self { pages: Vec::new(), short: Vec::new(), vacant: END, len: 0, capacity: 0 }
    }
}

impl<T> Pages<T> {
    #[inline]
    pub(crate) fn insert(&mut self, item: T) -> u32 {
        if self.vacant == END {
            self.grow();
        }
        let index = self.vacant;
        let slot = &mut self.pages[index as usize / PAGE][index as usize % PAGE];
        let Slot::Vacant { next } = *slot else { unreachable!("a taken slot is listed as vacant") };
        // There is nothing to drop, and saying so keeps the destructor out of this path.
        std::mem::forget(std::mem::replace(slot, Slot::Taken(item)));
        self.vacant = next;
        self.len += 1;
        index
    }

    #[inline(never)]
    fn grow(&mut self) {
        if self.short.is_empty() {
            self.short.push(self.pages.len() as u32);
            self.pages.push(Vec::new());
        }
        let number = self.short[self.short.len() - 1] as usize;
        let page = &mut self.pages[number];
        let (from, to) = (page.len(), (page.len() + self.capacity.max(4)).min(PAGE));
        let index = |offset| (number * PAGE + offset) as u32;
        page.reserve_exact(to - from);
        page.extend((from + 1..to).map(|next| Slot::Vacant { next: index(next) }));
        page.push(Slot::Vacant { next: END });
        self.vacant = index(from);
        self.capacity += to - from;
        if to == PAGE {
            self.short.pop();
        }
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, index: u32) -> Option<&mut T> {
        match self.pages.get_mut(index as usize / PAGE)?.get_mut(index as usize % PAGE)? {
            Slot::Taken(item) => Some(item),
            Slot::Vacant { .. } => None,
        }
    }

    /// # Panics
    /// If the slot is vacant.
    #[inline]
    pub(crate) fn remove(&mut self, index: u32) -> T {
        let slot = &mut self.pages[index as usize / PAGE][index as usize % PAGE];
        let Slot::Taken(item) = std::mem::replace(slot, Slot::Vacant { next: self.vacant }) else {
            unreachable!("a slot is removed twice")
        };
        self.vacant = index;
        self.len -= 1;
        item
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        let pages = self.pages.iter().zip((0..).step_by(PAGE));
        pages.flat_map(|(page, first)| (first..).zip(page)).filter_map(|(index, slot)| match slot {
            Slot::Taken(item) => Some((index, item)),
            Slot::Vacant { .. } => None,
        })
    }

    /// The bytes in use, and the bytes held.
    #[inline]
    pub(crate) fn usage(&self) -> (usize, usize) {
        (self.len * size_of::<Slot<T>>(), self.capacity * size_of::<Slot<T>>())
    }

    /// Frees every page that is wholly vacant.
    pub(crate) fn shrink(&mut self) {
        self.short.clear();
        self.vacant = END;
        for (number, page) in self.pages.iter_mut().enumerate().rev() {
            if page.iter().all(|slot| matches!(slot, Slot::Vacant { .. })) {
                self.capacity -= std::mem::take(page).len();
            }
            if page.len() < PAGE {
                self.short.push(number as u32);
            }
            for (offset, slot) in page.iter_mut().enumerate().rev() {
                if let Slot::Vacant { next } = slot {
                    *next = std::mem::replace(&mut self.vacant, (number * PAGE + offset) as u32);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_survive_random_inserts_removals_and_shrinks() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut pages = Pages::default();
        let mut live = Vec::new();
        for round in 0..40 {
            for item in 0..random.usize(..3000) {
                live.push((pages.insert((round, item)), (round, item)));
            }
            random.shuffle(&mut live);
            for (index, item) in live.split_off(random.usize(..=live.len().min(5))) {
                assert_eq!(pages.remove(index), item);
            }
            pages.shrink();
            assert_eq!(pages.iter().count(), live.len());
            assert!(pages.capacity <= live.len() * PAGE);
        }
    }
}
