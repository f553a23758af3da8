//! Lets the leading files vouch for the files that they import and the files beside them. A task
//! tends to describe the interface, while the fault is one step behind it.

use super::evidence::{Evidence, Signal};
use crate::index::words::{self, Space};
use crate::index::{FileId, Index};

const VOUCHING_FILES: usize = 10;

/// `shortlist` is best first, each file with its chance of being the one.
pub fn vouch(index: &Index, shortlist: &[(FileId, f32)], evidence: &mut Evidence) {
    let leaders = &shortlist[..shortlist.len().min(VOUCHING_FILES)];
    let folder = |file| index.path(file).rsplit_once('/').map_or("", |(folder, _)| folder);
    let mut imports: Vec<Vec<FileId>> = vec![Vec::new(); leaders.len()];
    for &(file, _) in shortlist {
        let path = index.path(file);
        // Go imports a folder.
        let name =
            words::module_path(path).into_iter().rev().nth(usize::from(path.ends_with(".go")));
        let importers =
            name.map(|name| index.files_with(Space::Imported.term(name))).unwrap_or_default();
        evidence.files.entry(file).or_default()[Signal::Importers] =
            (importers.len() as f32).ln_1p() / 5.0;
        let mut beside = 0.0;
        for (&(leader, chance), imports) in
            leaders.iter().zip(&mut imports).filter(|it| it.0.0 != file)
        {
            imports.extend(importers.binary_search(&leader).is_ok().then_some(file));
            beside += if folder(leader) == folder(file) { chance } else { 0.0 };
        }
        evidence.files.entry(file).or_default()[Signal::Beside] = beside;
    }
    for &(file, _) in shortlist {
        let vouchers = leaders.iter().zip(&imports).filter(|(_, imports)| imports.contains(&file));
        let vouchers: Vec<_> = vouchers
            .map(|(&(leader, chance), all)| (leader, chance / (all.len() as f32).sqrt()))
            .collect();
        if let Some(&(first, _)) = vouchers.first() {
            let strength = vouchers.iter().map(|it| it.1).sum::<f32>().sqrt();
            evidence.for_file(file, Signal::Imported, strength, index.path(first));
        }
    }
}
