//! The bytes of a file. Holes take no memory.

use std::collections::BTreeMap;
use std::ops::Range;

const PAGE: usize = 4096;
static ZEROS: [u8; PAGE] = [0; PAGE];

#[derive(Clone, Default)]
pub(super) struct Contents {
    /// By number. A page ends with the last byte that was written to it.
    pages: BTreeMap<u64, Vec<u8>>,
    pub(super) len: u64,
    /// How many bytes the pages hold.
    pub(super) stored: u64,
}

/// Splits `length` bytes from `offset` into pages: the number of each, and the range within it.
fn spans(mut offset: u64, mut length: usize) -> impl Iterator<Item = (u64, Range<usize>)> {
    std::iter::from_fn(move || {
        let (number, start) = (offset / PAGE as u64, (offset % PAGE as u64) as usize);
        let count = length.min(PAGE - start);
        (offset, length) = (offset + count as u64, length - count);
        (count > 0).then_some((number, start..start + count))
    })
}

impl Contents {
    pub(super) fn read(&self, offset: u64, buffer: &mut [u8]) -> usize {
        let length = self.len.saturating_sub(offset).min(buffer.len() as u64) as usize;
        let mut rest = buffer;
        for (number, span) in spans(offset, length) {
            let page = self.pages.get(&number).map_or(&[][..], Vec::as_slice);
            let stored = page.get(span.start..span.end.min(page.len())).unwrap_or_default();
            rest[..stored.len()].copy_from_slice(stored);
            rest[stored.len()..span.len()].copy_from_slice(&ZEROS[stored.len()..span.len()]);
            rest = &mut rest[span.len()..];
        }
        length
    }

    /// How much a write would add to `stored`.
    pub(super) fn growth(&self, offset: u64, length: usize) -> u64 {
        let stored = |number| self.pages.get(&number).map_or(0, Vec::len);
        spans(offset, length).map(|(page, span)| span.end.saturating_sub(stored(page)) as u64).sum()
    }

    pub(super) fn write(&mut self, offset: u64, mut data: &[u8]) {
        for (number, span) in spans(offset, data.len()) {
            let page = self.pages.entry(number).or_default();
            let growth = span.end.saturating_sub(page.len());
            page.extend_from_slice(&ZEROS[..growth]);
            page[span.clone()].copy_from_slice(&data[..span.len()]);
            data = &data[span.len()..];
            self.stored += growth as u64;
            self.len = self.len.max(number * PAGE as u64 + span.end as u64);
        }
    }

    pub(super) fn set_len(&mut self, len: u64) {
        let cut_off = self.pages.split_off(&len.div_ceil(PAGE as u64));
        self.stored -= cut_off.values().map(|page| page.len() as u64).sum::<u64>();
        if let Some(last) = self.pages.get_mut(&(len / PAGE as u64)) {
            let kept = last.len().min((len % PAGE as u64) as usize);
            self.stored -= (last.len() - kept) as u64;
            last.truncate(kept);
        }
        self.len = len;
    }

    /// The stretches between the holes, each with its offset.
    pub(super) fn extents(&self) -> Vec<(u64, Vec<u8>)> {
        let mut extents = Vec::<(u64, Vec<u8>)>::new();
        for (number, page) in &self.pages {
            let offset = number * PAGE as u64;
            match extents.last_mut() {
                Some((start, data)) if *start + data.len() as u64 == offset => {
                    data.extend_from_slice(page);
                }
                _ => extents.push((offset, page.clone())),
            }
        }
        extents
    }
}
