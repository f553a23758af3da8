//! `find` with tests and printing alone.

use super::Reason;
use super::paths::Place;

const ALONE: &str = "( ) ! -a -and -depth -empty -executable -false -ls -mount -not -o -or -print \
                     -print0 -prune -quit -readable -true -writable -xdev";
const WITH_VALUE: &str = "-amin -atime -cmin -ctime -group -iname -ipath -iregex -iwholename \
                          -links -lname -maxdepth -mindepth -mmin -mtime -name -newermt -path \
                          -perm -printf -regex -regextype -size -type -user -wholename";

pub fn check(arguments: &[String], place: &Place) -> Result<(), Reason> {
    let is_folder = |word: &&String| !word.starts_with('-') && !matches!(word.as_str(), "(" | "!");
    let (folders, expression) = arguments.split_at(arguments.iter().take_while(is_folder).count());
    place.check_all(folders)?;
    let mut words = expression.iter();
    while let Some(word) = words.next() {
        let is_among = |list: &str| list.split_whitespace().any(|listed| listed == word);
        if is_among(WITH_VALUE) {
            words.next();
        } else if word == "-newer" {
            place.check(words.next().map_or("", String::as_str))?;
        } else if !is_among(ALONE) {
            return Err(format!("`find {word}` is not known to be harmless"));
        }
    }
    Ok(())
}
