//! Tells how a name is used. A call or member node is met before the name inside it, so what it
//! says about that name is kept by position until the walk gets there.

use foldhash::{HashMap, HashSet};
use tree_sitter::Node;

use super::{Reference, field, line_of, one_line, rules, source};

const MAX_RECEIVER_BYTES: usize = 80;

#[derive(Default)]
pub struct Uses {
    called: HashSet<usize>,
    receivers: HashMap<usize, String>,
}

impl Uses {
    pub fn note_call(&mut self, call: Node, text: &str) {
        let fields = ["function", "method", "name", "macro", "type", "constructor", "property"];
        let callee = field(call, &fields).or_else(|| call.named_child(0));
        self.called.extend(callee.and_then(last_name).map(|name| name.start_byte()));
        // In Java, Ruby and PHP the call holds its receiver itself.
        self.note_receiver(call, field(call, &["object", "receiver", "scope"]), text);
    }

    pub fn note_member(&mut self, member: Node, text: &str) {
        self.note_receiver(member, member.named_child(0), text);
    }

    fn note_receiver(&mut self, node: Node, receiver: Option<Node>, text: &str) {
        if let (Some(receiver), Some(name)) = (receiver, last_name(node))
            && receiver.end_byte() <= name.start_byte()
        {
            let written = one_line(source(receiver, text), MAX_RECEIVER_BYTES);
            self.receivers.entry(name.start_byte()).or_insert(written);
        }
    }

    pub fn reference(&mut self, name: Node, text: &str, enclosing: Option<usize>) -> Reference {
        // The arguments of a Rust macro are bare tokens, in which only the text shows a call.
        let before_arguments = text.as_bytes().get(name.end_byte()) == Some(&b'(');
        let after_dot = text.as_bytes()[..name.start_byte()].ends_with(b".");
        let receiver = self.receivers.remove(&name.start_byte()).or_else(|| {
            let before = text.get(..name.start_byte().checked_sub(1)?).filter(|_| after_dot)?;
            let word = before.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next()?;
            (!word.is_empty()).then(|| word.to_owned())
        });
        Reference {
            name: source(name, text).to_owned(),
            is_call: self.called.remove(&name.start_byte()) || before_arguments,
            line: line_of(name),
            column: name.start_position().column as u32,
            receiver,
            enclosing,
        }
    }
}

/// The `c` of `a.b.c<T>`.
fn last_name(mut node: Node) -> Option<Node> {
    const FIELDS: [&str; 8] =
        ["attribute", "property", "field", "method", "name", "suffix", "function", "type"];
    for _ in 0..8 {
        if rules::is_name(node.kind()) {
            return Some(node);
        }
        if node.kind().contains("call") && field(node, &["method", "name"]).is_none() {
            return None;
        }
        node = field(node, &FIELDS).or_else(|| {
            let is_part = |child: &Node| !child.kind().contains("argument");
            node.named_children(&mut node.walk()).filter(is_part).last()
        })?;
    }
    None
}
