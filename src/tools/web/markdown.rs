//! A web page as Markdown.

use htmd::element_handler::{HandlerResult, Handlers};
use htmd::node::Node;
use htmd::{Element, HtmlToMarkdown};
use url::Url;

use crate::workspace::text::single_spaced;

const NOT_CONTENT: [&str; 7] = ["head", "script", "style", "template", "svg", "iframe", "nav"];
/// The converter recurses, so a deeper page would overflow its stack.
const DEEPEST: usize = 256;
pub const STACK: usize = 16 << 20;

/// Links are made absolute against `address`. Needs a stack of `STACK` bytes.
pub fn convert(html: &str, address: Url) -> Result<String, String> {
    let link = move |handlers: &dyn Handlers, element: &Element| {
        let label = handlers.walk_children(element.node, element.context).content;
        let target = element.node.attr("href").filter(|href| !href.starts_with('#'));
        let target = target.and_then(|href| address.join(&href).ok());
        let is_web = |url: &Url| url.scheme().starts_with("http");
        Some(HandlerResult::from(match target.filter(is_web) {
            Some(url) if !label.trim().is_empty() && !element.context.literal => {
                format!("[{}]({url})", single_spaced(&label))
            }
            _ => label,
        }))
    };
    let picture = |_: &dyn Handlers, element: &Element| {
        let words = element.node.attr("alt").filter(|words| !words.trim().is_empty())?;
        Some(HandlerResult::from(format!("(image: {words})")))
    };
    let converter = HtmlToMarkdown::builder()
        .skip_tags(NOT_CONTENT.into())
        .add_handler(vec!["a"], link)
        .add_handler(vec!["img"], picture)
        .build();
    let tree = converter.html_to_tree(html).map_err(|error| error.to_string())?;
    let root = tree.root();
    if is_too_deep(tree.root()) {
        return Err(format!("its elements are nested more than {DEEPEST} deep"));
    }
    let named = |tag: &str| root.find(|node| node.tag_name() == Some(tag));
    let title = named("title").and_then(|it| Some(it.first_child()?.text()?.trim().to_owned()));
    let main = root.find(|node| node.tag_name() == Some("main") && node.attr("hidden").is_none());
    let body = match main.map(|main| converter.convert(main)) {
        Some(Ok(text)) if !text.trim().is_empty() => Ok(text),
        _ => converter.convert(tree.root()),
    };
    let body = body.map_err(|error| error.to_string())?;
    Ok(title.map(|title| format!("Title: {title}\n\n")).unwrap_or_default() + &body)
}

fn is_too_deep(root: Node) -> bool {
    let mut stack = vec![(root, 0)];
    while let Some((node, depth)) = stack.pop() {
        if depth > DEEPEST {
            return true;
        }
        stack.extend(node.next_sibling().map(|next| (next, depth)));
        stack.extend(node.first_child().map(|child| (child, depth + 1)));
    }
    false
}
