//! Words that bug reports use whatever they are about. A project's code may use them seldom, so
//! their rarity there overstates what they say.

use std::sync::LazyLock;

use foldhash::HashMap;

use crate::index::words::{self, Term};

const IN_MANY_REPORTS: &str = "python py import use version error line return code file call last \
    example get self package work object module result set all output raise recent value \
    additional traceback test default add lib true args user def one fail make following function";
const IN_SOME_REPORTS: &str = "create class check init false type system new site data first base \
    local run exception pass see kwargs os change try method input show print correct none \
    contain start case handle info need allow without different look current main consider sure \
    cause reported way give fine support both possible project happen another expect related \
    include specified missing exist right want now incorrect found note something given \
    implementation break two specific lead well appear crash solution similar take able normal \
    got feature provided proposed many reason below release details";

pub fn weight(term: Term) -> f32 {
    static WEIGHTS: LazyLock<HashMap<Term, f32>> = LazyLock::new(|| {
        let weigh = |(list, weight): (&'static str, f32)| {
            list.split(' ').map(move |word| (words::whole(word), weight))
        };
        [(IN_MANY_REPORTS, 0.55), (IN_SOME_REPORTS, 0.7)].into_iter().flat_map(weigh).collect()
    });
    WEIGHTS.get(&term).copied().unwrap_or(1.0)
}
