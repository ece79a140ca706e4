//! A folder tree that looks like the project to cargo, but has its own lock file and manifests.
//!
//! A path in the project has its whole absolute path below the shadow's base, so relative paths
//! mean the same in both. Only the folders on the way to an edited file are real. All else is a
//! symbolic link.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use toml_edit::{DocumentMut, InlineTable, value};

use crate::files::{self, OWN_PREFIX, parent};
use crate::manifest;
use crate::packages::{self, Packages};
use crate::project::Project;

/// cargo looks for a workspace no further up than a folder of this name. Otherwise a lone package
/// would be taken for a stray member of any workspace that the target folder lies in.
const BASE: &str = "target/package";

pub(crate) struct Shadow {
    base: PathBuf,
}

/// The file that tells a folder of the shadow's own from one that a build script has made.
fn marker(folder: &Path) -> PathBuf {
    folder.join(format!("{OWN_PREFIX}shadow"))
}

impl Shadow {
    pub(crate) fn at(folder: &Path) -> Self {
        Self { base: folder.join(BASE) }
    }

    /// Where `real` is in the shadow.
    pub(crate) fn path(&self, real: &Path) -> PathBuf {
        self.base.join(real.strip_prefix("/").unwrap_or(real))
    }

    /// What `path` is the shadow of, if it is in the shadow.
    pub(crate) fn real(&self, path: &Path) -> Option<PathBuf> {
        let inside = path.strip_prefix(&self.base).ok();
        let inside = inside.or_else(|| path.strip_prefix(self.base.canonicalize().ok()?).ok());
        Some(Path::new("/").join(inside?))
    }

    /// A message of cargo's, with the paths that the user knows.
    pub(crate) fn translate(&self, message: &str) -> String {
        message.replace(&files::text(&self.base), "")
    }

    /// Makes the shadow anew, with no lock file. `patch` has our packages, and which to patch in.
    pub(crate) fn create(
        &self,
        project: &Project,
        patch: Option<(&Packages, &[&str])>,
    ) -> Result<()> {
        let mut edited = BTreeMap::new();
        for (folder, original) in &project.manifests {
            if manifest::package_name(original).is_some_and(packages::is_bundled) {
                continue;
            }
            let mut manifest = original.clone();
            self.redirect(&mut manifest, patch.map(|(packages, _)| packages));
            let is_root = *folder == project.root;
            if let Some((packages, names)) = patch.filter(|_| is_root) {
                add_patches(&mut manifest, packages, names);
            }
            if is_root || manifest.to_string() != original.to_string() {
                edited.insert(folder.as_path(), manifest);
            }
        }
        files::remove_folder(&self.base)?;
        for (folder, manifest) in &edited {
            files::write(&self.path(folder).join("Cargo.toml"), manifest.to_string())?;
            for above in folder.ancestors() {
                files::write(&marker(&self.path(above)), "")?;
            }
        }
        self.refresh(project)
    }

    fn redirect(&self, manifest: &mut DocumentMut, packages: Option<&Packages>) {
        for mut dependency in manifest::dependencies(manifest) {
            let path = dependency.get("path").map(PathBuf::from);
            // No patch applies to a dependency by path, nor ours to one from git.
            let is_unpatched = path.is_some() || dependency.get("git").is_some();
            match packages.filter(|_| is_unpatched && packages::is_bundled(dependency.package())) {
                Some(packages) => dependency.point_at(&packages.folder(dependency.package())),
                // Reached both in the shadow and outside, a package would be there twice.
                None => (path.filter(|path| path.is_absolute()).iter())
                    .for_each(|path| dependency.point_at(&self.path(&files::normalize(path)))),
            }
        }
    }

    /// The real folders whose shadows are folders, and not links.
    fn folders<'a>(&self, project: &'a Project) -> BTreeSet<&'a Path> {
        let above = project.manifests.keys().flat_map(|folder| folder.ancestors());
        above.filter(|folder| marker(&self.path(folder)).exists()).collect()
    }

    /// Brings the links up to date with the project's files.
    pub(crate) fn refresh(&self, project: &Project) -> Result<()> {
        self.hand_back_all(project)?;
        let folders = self.folders(project);
        let mut wanted = Vec::from_iter(project.manifests.keys().map(|it| it.join("Cargo.toml")));
        let targets = project.metadata.packages.iter().flat_map(|package| &package.targets);
        wanted.extend(targets.clone().map(|target| files::normalize(target.src_path.as_ref())));

        // A build script runs in the shadow, and may read `../proto`. Without one, the folders
        // above are left out, since they may be as large as /tmp.
        let has_script = targets.clone().any(|target| target.is_custom_build());
        let repository = project.root.ancestors().find(|folder| folder.join(".git").exists());
        let top = repository.into_iter().chain([parent(&project.root)]).min();
        let top = top.filter(|_| has_script).unwrap_or(&project.root);
        for folder in &folders {
            if folder.starts_with(top) || project.manifests.contains_key(*folder) {
                wanted.extend(entries(folder));
            }
            for link in entries(&self.path(folder)).filter(|it| it.is_symlink() && !it.exists()) {
                let _ = fs::remove_file(link);
            }
        }
        for path in &wanted {
            let entry = path.ancestors().find(|it| folders.contains(parent(it))).unwrap_or(path);
            let link = self.path(entry);
            if entry != project.root.join("Cargo.lock") && link.symlink_metadata().is_err() {
                files::link(entry, &link)?;
            }
        }
        Ok(())
    }

    pub(crate) fn hand_back_all(&self, project: &Project) -> Result<()> {
        self.folders(project).into_iter().try_for_each(|folder| self.hand_back(folder))
    }

    /// Moves what a build script or a doctest has written in the shadow of `folder` to `folder`.
    pub(crate) fn hand_back(&self, folder: &Path) -> Result<()> {
        if !marker(&self.path(folder)).exists() {
            return Ok(());
        }
        let is_written = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let is_ours = name == "Cargo.toml" || name == "Cargo.lock" || marker(path).exists();
            !is_ours
                && !name.starts_with(OWN_PREFIX)
                && path.symlink_metadata().is_ok_and(|it| !it.is_symlink())
        };
        let written = Vec::from_iter(entries(&self.path(folder)).filter(is_written));
        if written.is_empty() {
            return Ok(());
        }
        // Compilers and tests start side by side, and each comes here first.
        let _lock = files::lock(&self.base.with_file_name("lock"))?;
        for path in written.into_iter().filter(is_written) {
            let real = folder.join(path.file_name().unwrap_or_default());
            // Renaming fails across file systems, and onto a folder that has files.
            if fs::rename(&path, &real).is_err() {
                files::copy(&path, &real, &|_, contents| contents)?;
                fs::remove_file(&path).or_else(|_| files::remove_folder(&path))?;
            }
            files::link(&real, &path)?;
        }
        Ok(())
    }
}

/// Nothing, for a folder that may be passed through but not listed.
fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn add_patches(manifest: &mut DocumentMut, packages: &Packages, names: &[&str]) {
    for name in names {
        let entry = InlineTable::from_iter([("path", files::text(&packages.folder(name)))]);
        let patches = manifest::table(manifest.as_item_mut(), "patch");
        manifest::table(patches, "crates-io")[name] = value(entry);
    }
}
