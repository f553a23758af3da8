//! The project, model and test runner of `--demo`. Everything between them is the real product.

mod check;
mod script;

use std::path::Path;
use std::{fs, io};

pub use check::{BuiltInCheck, COMMAND};
pub use script::ScriptedModel;

pub const TASK: &str = "fix the bug";

const SOURCE: &str = "shop/shipping.py";
const TESTS: &str = "tests/test_shipping.py";

const FILES: &[(&str, &str)] = &[
    (
        SOURCE,
        r#"def shipping_cost(total):
    """Orders of 50 or more ship free. The others cost 5."""
    if total < 50:
        return 5
    return total
"#,
    ),
    (
        TESTS,
        "from shop.shipping import shipping_cost


def test_small_order_pays():
    assert shipping_cost(20) == 5


def test_order_of_fifty_ships_free():
    assert shipping_cost(50) == 0


def test_large_order_ships_free():
    assert shipping_cost(120) == 0
",
    ),
    ("shop/stock.py", "def is_available(units, wanted):\n    return units >= wanted\n"),
    ("shop/greeting.py", "def greet(name):\n    return \"Hello, \" + name\n"),
];

pub fn create_project(root: &Path) -> io::Result<()> {
    FILES.iter().try_for_each(|(path, content)| {
        let path = root.join(path);
        fs::create_dir_all(path.parent().unwrap_or(root))?;
        fs::write(path, content)
    })
}
