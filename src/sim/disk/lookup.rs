//! From a path to a node, by Linux's rules. A relative path starts at the root.

use std::io;
use std::path::{Component, Path, PathBuf, is_separator};
use std::rc::Rc;

use super::Disk;
use super::errors::Errno;
use super::node::{Body, Name, Node, SEARCH};

const LONGEST_NAME: usize = 255;
const LONGEST_PATH: usize = 4095;
const MOST_LINKS_FOLLOWED: u32 = 40;

/// A name in a folder, whether or not anything has it.
#[derive(Clone)]
pub(super) struct Slot {
    pub(super) folder: Rc<Node>,
    pub(super) name: Name,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Name,
    Dot,
    DotDot,
    Root,
}

/// Where a path leads.
pub(super) struct Place {
    /// The way there from the root, with no link on it but perhaps the last.
    pub(super) trail: Vec<Slot>,
    pub(super) node: Option<Rc<Node>>,
    pub(super) ending: Ending,
    /// A slash at the end asks for a folder.
    pub(super) has_slash: bool,
    links_followed: u32,
}

impl Place {
    pub(super) fn existing(&self) -> io::Result<&Rc<Node>> {
        self.node.as_ref().ok_or_else(|| Errno::NotFound.into())
    }

    /// The slot that the path names, unless it ends in something other than a name.
    pub(super) fn slot(&self) -> Option<&Slot> {
        self.trail.last().filter(|_| self.ending == Ending::Name)
    }

    pub(super) fn path(&self) -> PathBuf {
        let mut path = PathBuf::from("/");
        path.extend(self.trail.iter().map(|slot| &*slot.name));
        path
    }

    pub(super) fn is_inside(&self, folder: &Rc<Node>) -> bool {
        self.trail.iter().any(|slot| Rc::ptr_eq(&slot.folder, folder))
    }

    fn go_up(&mut self) {
        if let Some(slot) = self.trail.pop() {
            self.node = Some(slot.folder);
        }
    }
}

/// Fails for what the system would not take as a path.
pub(super) fn check(path: &Path) -> io::Result<()> {
    let bytes = path.as_os_str().as_encoded_bytes();
    Errno::Invalid.unless(!bytes.contains(&0))?;
    Errno::NotFound.unless(!bytes.is_empty())?;
    Errno::NameTooLong.unless(bytes.len() <= LONGEST_PATH)
}

impl Disk {
    /// Follows every link but one at the end. Only the last name may be missing.
    pub(super) fn locate(&self, path: &Path) -> io::Result<Place> {
        check(path)?;
        let (trail, node) = (Vec::new(), Some(self.root.clone()));
        let mut place =
            Place { trail, node, ending: Ending::Root, has_slash: false, links_followed: 0 };
        self.walk(&mut place, path)?;
        Ok(place)
    }

    /// The place of something that exists.
    pub(super) fn find(&self, path: &Path, follows_last: bool) -> io::Result<Place> {
        let mut place = self.locate(path)?;
        if follows_last || place.has_slash {
            self.follow(&mut place)?;
        }
        Errno::NotFolder.unless(place.existing()?.is_folder() || !place.has_slash)?;
        Ok(place)
    }

    /// Moves on until the place has no link.
    pub(super) fn follow(&self, place: &mut Place) -> io::Result<()> {
        while self.follow_once(place)? {}
        Ok(())
    }

    /// Returns whether there was a link to follow.
    pub(super) fn follow_once(&self, place: &mut Place) -> io::Result<bool> {
        let node = place.node.clone();
        let Some(Body::Link(target)) = node.as_ref().map(|node| &node.body) else {
            return Ok(false);
        };
        place.links_followed += 1;
        Errno::LinkLoop.unless(place.links_followed <= MOST_LINKS_FOLLOWED)?;
        let had_slash = place.has_slash;
        place.go_up();
        self.walk(place, target)?;
        place.has_slash |= had_slash;
        Ok(true)
    }

    fn walk(&self, place: &mut Place, path: &Path) -> io::Result<()> {
        // `components` leaves out a final slash or dot, and both matter.
        let bytes = path.as_os_str().as_encoded_bytes();
        let is_slash = |byte: &u8| is_separator(char::from(*byte));
        let ends_in_dot = bytes.rsplit(is_slash).find(|part| !part.is_empty()) == Some(b".");
        for part in path.components().chain(ends_in_dot.then_some(Component::CurDir)) {
            if matches!(part, Component::RootDir | Component::Prefix(_)) {
                place.trail.clear();
                (place.node, place.ending) = (Some(self.root.clone()), Ending::Root);
                continue;
            }
            self.follow(place)?;
            let folder = place.existing()?.clone();
            let entries = folder.folder()?.borrow();
            folder.allow(SEARCH)?;
            place.ending = match part {
                Component::Normal(name) => {
                    Errno::NameTooLong.unless(name.len() <= LONGEST_NAME)?;
                    place.node = entries.current.get(name).cloned();
                    place.trail.push(Slot { folder: folder.clone(), name: name.into() });
                    Ending::Name
                }
                Component::ParentDir => {
                    place.go_up();
                    Ending::DotDot
                }
                _ => Ending::Dot,
            };
        }
        place.has_slash = bytes.last().is_some_and(is_slash);
        Ok(())
    }
}
