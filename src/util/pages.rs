const PAGE: usize = 32;
const END: u32 = u32::MAX;

enum Slot<T> {
    Vacant { next: u32 },
    Taken(T),
}

/// A slab in pages, so that one long-lived item pins one page and not all that a burst took.
pub(crate) struct Pages<T> {
    pages: Vec<Option<Box<[Slot<T>; PAGE]>>>,
    /// The numbers of the pages that were freed.
    gaps: Vec<u32>,
    vacant: u32,
    len: usize,
}

impl<T> Default for Pages<T> {
    fn default() -> Self {
        Self { pages: Vec::new(), gaps: Vec::new(), vacant: END, len: 0 }
    }
}

impl<T> Pages<T> {
    #[inline(always)]
    fn slot(&mut self, index: u32) -> Option<&mut Slot<T>> {
        Some(&mut self.pages.get_mut(index as usize / PAGE)?.as_mut()?[index as usize % PAGE])
    }

    #[inline(always)]
    pub(crate) fn insert(&mut self, item: T) -> u32 {
        if self.vacant == END {
            self.grow();
        }
        let index = self.vacant;
        let Some(slot @ &mut Slot::Vacant { next }) = self.slot(index) else {
            unreachable!("a taken slot is listed as vacant")
        };
        *slot = Slot::Taken(item);
        self.vacant = next;
        self.len += 1;
        index
    }

    #[cold]
    fn grow(&mut self) {
        let number = self.gaps.pop().unwrap_or_else(|| {
            self.pages.push(None);
            self.pages.len() as u32 - 1
        });
        self.vacant = number * PAGE as u32;
        let next = |offset| if offset + 1 < PAGE { self.vacant + offset as u32 + 1 } else { END };
        // Built on the heap, since a debug build would copy an array over a model's small stack.
        let page = Box::from_iter((0..PAGE).map(|offset| Slot::Vacant { next: next(offset) }));
        self.pages[number as usize] = page.try_into().ok();
    }

    #[inline(always)]
    pub(crate) fn get_mut(&mut self, index: u32) -> Option<&mut T> {
        match self.slot(index)? {
            Slot::Taken(item) => Some(item),
            Slot::Vacant { .. } => None,
        }
    }

    pub(crate) fn get(&self, index: u32) -> Option<&T> {
        match &self.pages.get(index as usize / PAGE)?.as_ref()?[index as usize % PAGE] {
            Slot::Taken(item) => Some(item),
            Slot::Vacant { .. } => None,
        }
    }

    /// Where a slot is, found without reading it.
    #[inline(always)]
    pub(crate) fn locate(&mut self, index: u32) -> Option<*const ()> {
        self.slot(index).map(|slot| std::ptr::from_ref(slot).cast())
    }

    /// # Panics
    /// If the slot is vacant.
    #[inline(always)]
    pub(crate) fn remove(&mut self, index: u32) -> T {
        let vacant = Slot::Vacant { next: self.vacant };
        let Some(Slot::Taken(item)) = self.slot(index).map(|slot| std::mem::replace(slot, vacant))
        else {
            unreachable!("a slot is removed twice")
        };
        self.vacant = index;
        self.len -= 1;
        item
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        let pages = self.pages.iter().zip((0..).step_by(PAGE));
        let slots = pages.filter_map(|(page, first)| Some((first..).zip(page.as_deref()?)));
        slots.flatten().filter_map(|(index, slot)| match slot {
            Slot::Taken(item) => Some((index, item)),
            Slot::Vacant { .. } => None,
        })
    }

    /// The bytes in use, and the bytes held.
    #[inline]
    pub(crate) fn usage(&self) -> (usize, usize) {
        let slots = (self.pages.len() - self.gaps.len()) * PAGE;
        (self.len * size_of::<Slot<T>>(), slots * size_of::<Slot<T>>())
    }

    /// Frees every page that is wholly vacant.
    pub(crate) fn shrink(&mut self) {
        self.gaps.clear();
        self.vacant = END;
        for (number, page) in self.pages.iter_mut().enumerate().rev() {
            page.take_if(|page| page.iter().all(|slot| matches!(slot, Slot::Vacant { .. })));
            let Some(page) = page else {
                self.gaps.push(number as u32);
                continue;
            };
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
            let (used, held) = pages.usage();
            assert!(held <= used * PAGE);
        }
    }
}
