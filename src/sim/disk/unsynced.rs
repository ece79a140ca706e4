//! The changes that have yet to be synced, and what a power cut makes of them.
//!
//! Each file and folder is kept twice, as programs see it and as it was synced, with the changes
//! that lead from the second to the first.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Range;
use std::path::Path;
use std::rc::{Rc, Weak};

use super::contents::Contents;
use super::lookup::Slot;
use super::node::{Body, Node};
use super::operation::Action;
use super::{CAPACITY, Disk, NAME_SIZE};

/// With more unsynced than this, the disk syncs everything, as a kernel short of memory would.
const MOST_UNSYNCED: u64 = 2 * CAPACITY;

/// Later changes have higher numbers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::sim) struct ChangeId(u64);

/// Counts towards [`MOST_UNSYNCED`] until it is dropped.
struct Charge(Rc<Cell<u64>>, u64);

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.set(self.0.get() - self.1);
    }
}

/// A write at `offset`, or without data a change of the length to `offset`.
pub(super) struct Edit {
    id: ChangeId,
    path: Rc<Path>,
    offset: u64,
    pub(super) data: Option<Box<[u8]>>,
    _charge: Charge,
}

impl Edit {
    pub(super) fn apply(&self, contents: &mut Contents) {
        match &self.data {
            Some(data) => contents.write(self.offset, data),
            None => contents.set_len(self.offset),
        }
    }
}

/// Survives whole or not at all, which makes a rename atomic.
struct NameChange {
    action: Action<Rc<Path>>,
    slots: Vec<(Slot, Option<Rc<Node>>)>,
    /// The earlier changes without which this one makes no sense, and which survive if it does.
    needs: Vec<ChangeId>,
    _charge: Charge,
}

#[derive(Default)]
pub(super) struct Unsynced {
    names: BTreeMap<ChangeId, NameChange>,
    /// The files that have edits, by number.
    files: BTreeMap<u64, Weak<Node>>,
    /// At this many `files`, those that are gone are weeded out.
    weed_at: usize,
    size: Rc<Cell<u64>>,
}

/// What a power cut has to decide about.
pub(in crate::sim) struct Change {
    pub(in crate::sim) id: ChangeId,
    pub(in crate::sim) action: Action<Rc<Path>>,
    /// Where in its file a write went.
    pub(in crate::sim) offset: u64,
}

/// The changes that outlast a power cut. Of a torn write, only some bytes do.
pub(in crate::sim) type Survivors = BTreeMap<ChangeId, Option<Range<usize>>>;

impl Unsynced {
    fn charge(&self, bytes: u64) -> Charge {
        self.size.set(self.size.get() + bytes + NAME_SIZE);
        Charge(self.size.clone(), bytes + NAME_SIZE)
    }

    /// The changes of names among `ids`, and all that those need.
    fn with_needs(&self, mut ids: Vec<ChangeId>) -> BTreeSet<ChangeId> {
        let mut all = BTreeSet::new();
        while let Some(id) = ids.pop() {
            if let Some(change) = self.names.get(&id)
                && all.insert(id)
            {
                ids.extend(&change.needs);
            }
        }
        all
    }

    pub(super) fn sync_all_names(&mut self) {
        self.sync_names(self.names.keys().copied().collect());
    }

    fn sync_names(&mut self, ids: Vec<ChangeId>) {
        for id in self.with_needs(ids) {
            for (slot, node) in self.names.remove(&id).into_iter().flat_map(|it| it.slots) {
                let mut folder = slot.entries();
                if folder.unsynced.get(&slot.name) == Some(&id) {
                    folder.unsynced.remove(&slot.name);
                }
                match node {
                    Some(node) => folder.synced.insert(slot.name.clone(), node),
                    None => folder.synced.remove(&slot.name),
                };
            }
        }
    }
}

impl Slot {
    fn entries(&self) -> std::cell::RefMut<'_, super::node::FolderBody> {
        self.folder.folder().expect("a slot is in a folder").borrow_mut()
    }

    fn last_change(&self) -> Option<ChangeId> {
        self.entries().unsynced.get(&self.name).copied()
    }
}

impl Disk {
    /// Gives names to nodes or takes them away, in one step that needs the slots `relies_on`.
    pub(super) fn change_names(
        &mut self,
        action: Action<Rc<Path>>,
        slots: Vec<(Slot, Option<Rc<Node>>)>,
        relies_on: Vec<Slot>,
    ) {
        let (id, mut kept_bytes) = (ChangeId(self.next_number()), 0);
        let involved = slots.iter().map(|(slot, _)| slot).chain(&relies_on);
        let mut needs = Vec::from_iter(involved.filter_map(Slot::last_change));
        for (slot, node) in &slots {
            slot.folder.touch(self.now);
            slot.entries().unsynced.insert(slot.name.clone(), id);
            let old = match node {
                Some(node) => {
                    self.used += NAME_SIZE;
                    node.users.set(node.users.get() + 1);
                    slot.entries().current.insert(slot.name.clone(), node.clone())
                }
                None => slot.entries().current.remove(&slot.name),
            };
            let Some(old) = old else { continue };
            self.used -= NAME_SIZE;
            self.release(&old);
            match &old.body {
                _ if old.users.get() > 0 => {}
                // A folder can go only once it is empty.
                Body::Folder(folder) => needs.extend(folder.borrow().unsynced.values()),
                Body::File(file) => kept_bytes += file.borrow().synced.stored,
                Body::Link(_) => {}
            }
        }
        let _charge = self.unsynced.charge(kept_bytes);
        self.unsynced.names.insert(id, NameChange { action, slots, needs, _charge });
        self.limit_unsynced();
    }

    /// Writes `data` at `offset`, or without data sets the length to `offset`.
    pub(super) fn edit(
        &mut self,
        node: &Rc<Node>,
        offset: u64,
        data: Option<&[u8]>,
    ) -> io::Result<()> {
        let (id, mut file) = (ChangeId(self.next_number()), node.file()?.borrow_mut());
        let _charge = self.unsynced.charge(data.map_or(0, |data| data.len() as u64));
        let edit = Edit { id, path: node.path(), offset, data: data.map(Box::from), _charge };
        self.used -= file.current.stored;
        edit.apply(&mut file.current);
        self.used += file.current.stored;
        file.edits.push(edit);
        drop(file);
        node.touch(self.now);
        let Unsynced { files, weed_at, .. } = &mut self.unsynced;
        if files.len() >= *weed_at {
            files.retain(|_, node| node.strong_count() > 0);
            *weed_at = 2 * files.len() + 16;
        }
        files.insert(node.number, Rc::downgrade(node));
        self.limit_unsynced();
        Ok(())
    }

    /// Syncs a file's contents, or the names in a folder.
    pub(super) fn sync_node(&mut self, node: &Node) {
        match &node.body {
            Body::File(file) => {
                let file = &mut *file.borrow_mut();
                file.edits.drain(..).for_each(|edit| edit.apply(&mut file.synced));
                self.unsynced.files.remove(&node.number);
            }
            Body::Folder(folder) => {
                let ids = folder.borrow().unsynced.values().copied().collect();
                self.unsynced.sync_names(ids);
            }
            Body::Link(_) => {}
        }
    }

    fn edited_files(&self) -> Vec<Rc<Node>> {
        self.unsynced.files.values().filter_map(Weak::upgrade).collect()
    }

    fn limit_unsynced(&mut self) {
        if self.unsynced.size.get() > MOST_UNSYNCED {
            self.unsynced.sync_all_names();
            self.edited_files().iter().for_each(|node| self.sync_node(node));
        }
    }

    /// Oldest first.
    pub(in crate::sim) fn unsynced_changes(&self) -> Vec<Change> {
        let of_name = |(id, change): (&ChangeId, &NameChange)| Change {
            id: *id,
            action: change.action.clone(),
            offset: 0,
        };
        let mut changes = Vec::from_iter(self.unsynced.names.iter().map(of_name));
        for file in self.edited_files().iter().filter_map(|node| node.file().ok()) {
            changes.extend(file.borrow().edits.iter().map(|edit| {
                let action = match &edit.data {
                    Some(data) => Action::Write(edit.path.clone(), data.len()),
                    None => Action::Resize(edit.path.clone(), edit.offset),
                };
                Change { id: edit.id, action, offset: edit.offset }
            }));
        }
        changes.sort_by_key(|change| change.id);
        changes
    }

    /// Adds the changes that the survivors need.
    pub(in crate::sim) fn complete(&self, survivors: &mut Survivors) {
        let needed = self.unsynced.with_needs(survivors.keys().copied().collect());
        survivors.extend(needed.into_iter().map(|id| (id, None)));
    }

    /// Goes back to what was synced, and the `survivors`. No file may be open.
    pub(in crate::sim) fn lose_power(&mut self, survivors: &Survivors) {
        for file in self.edited_files().iter().filter_map(|node| node.file().ok()) {
            let file = &mut *file.borrow_mut();
            for edit in file.edits.drain(..) {
                match (survivors.get(&edit.id), &edit.data) {
                    (None, _) => {}
                    (Some(Some(kept)), Some(data)) => {
                        file.synced.write(edit.offset + kept.start as u64, &data[kept.clone()]);
                    }
                    (Some(_), _) => edit.apply(&mut file.synced),
                }
            }
            file.current = file.synced.clone();
        }
        self.unsynced.sync_names(survivors.keys().copied().collect());
        let lost = std::mem::take(&mut self.unsynced).names;
        for (slot, _) in lost.values().flat_map(|change| &change.slots) {
            let mut folder = slot.entries();
            folder.unsynced.clear();
            match folder.synced.get(&slot.name).cloned() {
                Some(node) => folder.current.insert(slot.name.clone(), node),
                None => folder.current.remove(&slot.name),
            };
        }
        self.recount();
    }

    /// Works out from the tree what uses each node and the disk's space.
    fn recount(&mut self) {
        let (mut seen, mut folders) = (BTreeSet::new(), vec![self.root.clone()]);
        self.used = 0;
        while let Some(parent) = folders.pop() {
            let Ok(folder) = parent.folder() else { continue };
            for (name, node) in &folder.borrow().current {
                self.used += NAME_SIZE;
                if !seen.insert(node.number) {
                    node.users.set(node.users.get() + 1);
                    continue;
                }
                let was_removed = node.users.replace(1) == 0;
                node.path.replace(parent.path().join(&**name).into());
                if let Body::File(file) = &node.body {
                    let file = &mut *file.borrow_mut();
                    if was_removed {
                        file.current = file.synced.clone();
                    }
                    self.used += file.current.stored;
                }
                folders.push(node.clone());
            }
        }
    }
}
