//! Cuts the images of a result down to the first few.

use super::Output;

const MOST_IMAGES: usize = 4;

pub(super) fn few_images(output: &mut Output) {
    if let Some(more @ 1..) = output.images.len().checked_sub(MOST_IMAGES) {
        output.images.truncate(MOST_IMAGES);
        output.text += &format!("\n[{more} more image(s) omitted]");
    }
}
