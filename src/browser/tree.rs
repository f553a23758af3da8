//! A page's accessibility tree, as an outline that a model can read and point into.

use std::collections::HashMap;

use serde_json::Value;

const CONTROLS: &[&str] = &[
    "button",
    "checkbox",
    "combobox",
    "DisclosureTriangle",
    "link",
    "listbox",
    "menuitem",
    "menuitemcheckbox",
    "menuitemradio",
    "radio",
    "searchbox",
    "slider",
    "spinbutton",
    "switch",
    "tab",
    "textbox",
    "treeitem",
];
/// Roles that say nothing unless they have a name.
const WRAPPERS: &[&str] =
    &["generic", "none", "paragraph", "LabelText", "MenuListPopup", "StaticText"];
const NEVER_SHOWN: &[&str] = &["InlineTextBox", "LineBreak", "ListMarker", "RootWebArea"];
const STATES: &[&str] = &["checked", "disabled", "expanded", "invalid", "pressed", "selected"];
const DEEPEST_INDENT: usize = 12;

/// The nodes of `Accessibility.getFullAXTree`, the root first.
pub struct Tree(pub Vec<Value>);

fn field<'a>(node: &'a Value, name: &str) -> &'a str {
    node[name]["value"].as_str().unwrap_or_default().trim()
}

fn is_control(node: &Value) -> bool {
    CONTROLS.contains(&field(node, "role"))
}

impl Tree {
    pub fn title(&self) -> &str {
        self.0.first().map_or("", |root| field(root, "name"))
    }

    pub fn outline(&self) -> String {
        let mut unseen: HashMap<&str, &Value> =
            self.0.iter().filter_map(|node| Some((node["nodeId"].as_str()?, node))).collect();
        let mut outline = String::new();
        let mut stack = Vec::from_iter(self.0.first().map(|root| (root, 0, ["", ""])));
        while let Some((node, mut depth, mut above)) = stack.pop() {
            let (role, name) = (field(node, "role"), field(node, "name"));
            let is_silent = node["ignored"] == true
                || NEVER_SHOWN.contains(&role)
                || name.is_empty() && WRAPPERS.contains(&role)
                || role == "StaticText" && above.iter().any(|said| said.contains(name));
            if !is_silent {
                outline += &format!("{}{}\n", "  ".repeat(depth.min(DEEPEST_INDENT)), line(node));
                (depth, above) = (depth + 1, [name, field(node, "value")]);
            }
            let ids = node["childIds"].as_array().into_iter().flatten().rev();
            let children = ids.filter_map(|id| unseen.remove(id.as_str()?));
            stack.extend(children.map(|child| (child, depth, above)));
        }
        outline
    }

    /// The DOM node that is labelled so: a whole match before a part, a control before text.
    pub fn labelled(&self, label: &str) -> Option<u64> {
        let label = label.to_lowercase();
        let rank = |node: &Value| {
            let (name, id) =
                (field(node, "name").to_lowercase(), node["backendDOMNodeId"].as_u64()?);
            let counts = node["ignored"] != true && !NEVER_SHOWN.contains(&field(node, "role"));
            (counts && name.contains(&label)).then(|| (name != label, !is_control(node), id))
        };
        self.0.iter().filter_map(rank).min().map(|(.., id)| id)
    }
}

fn line(node: &Value) -> String {
    let mut words = Vec::new();
    let (role, name) = (field(node, "role"), field(node, "name"));
    words.extend((role != "StaticText").then(|| role.to_owned()));
    words.extend((!name.is_empty()).then(|| Value::from(name).to_string()));
    let value = &node["value"]["value"];
    words.extend((!value.is_null() && value != "").then(|| format!("value={value}")));
    for property in node["properties"].as_array().into_iter().flatten() {
        let (state, value) = (property["name"].as_str().unwrap_or_default(), &property["value"]);
        if STATES.contains(&state) && (value["value"] == true || value["value"] == "true") {
            words.push(state.to_owned());
        }
    }
    words.extend(is_control(node).then(|| format!("ref={}", node["backendDOMNodeId"])));
    words.join(" ")
}
