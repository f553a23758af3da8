//! Finds an element, and uses it as a person would. A caller's text reaches the page only as an
//! argument, never as part of a script.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::page::POLL;
use super::{Browser, BrowserError};

const TIME_TO_APPEAR: Duration = Duration::from_secs(5);
const TIME_TO_LOAD: Duration = Duration::from_secs(30);

// Each script runs with a node as `this`, and throws a sentence when it cannot do its job.
const QUERY: &str = "function (selector) {
    const path = selector.replace(/^xpath=/, '');
    if (path !== selector || path.startsWith('//')) {
        return this.evaluate(path, this, null, 9).singleNodeValue;
    }
    const all = [...this.querySelectorAll(selector.replace(/^css=/, ''))];
    return all.find(it => it.getClientRects().length) ?? all[0];
}";
const ELEMENT: &str = "function () {
    if (!this.isConnected) throw 'it is no longer in the page';
    return this.nodeType === 1 ? this : this.parentElement;
}";
const AIM: &str = "function () {
    if (this.matches(':disabled')) throw 'it is disabled';
    this.scrollIntoView({block: 'center', inline: 'center', behavior: 'instant'});
    const box = [...this.getClientRects()].find(it => it.width && it.height);
    if (!box) throw 'it is not visible';
    const x = box.x + box.width / 2, y = box.y + box.height / 2;
    const hit = this.getRootNode().elementFromPoint(x, y);
    if (!hit) throw 'it is outside the window';
    if (hit.matches('iframe, frame, object, embed')) throw 'the click would land in a frame';
    if (!this.contains(hit) && hit.closest('label')?.control !== this) {
        throw 'it is covered by ' + hit.outerHTML.split('>')[0].slice(0, 200) + '>';
    }
    return {x, y};
}";
/// Says whether the text is still to be typed.
const PREPARE_FIELD: &str = "function (text) {
    const field = this.control ?? this;
    if (field.matches(':disabled') || field.readOnly) throw 'it is disabled or read-only';
    field.focus();
    if (field.getRootNode().activeElement !== field) throw 'it cannot take the focus';
    if (field.isContentEditable) {
        getSelection().selectAllChildren(field);
        return true;
    }
    if (/^(text|textarea|search|url|tel|password|email|number)$/.test(field.type)) {
        field.select();
        return true;
    }
    if (field.options) {
        const option = [...field.options].find(it => it.label === text || it.value === text);
        if (!option) throw 'its options are: ' + [...field.options].map(it => it.label).join(', ');
        text = option.value;
    } else if (!/^(date|time|datetime-local|month|week|color|range)$/.test(field.type)) {
        throw 'it is not a field';
    }
    // Frameworks watch the element's own setter, and would take this for no change.
    Object.getOwnPropertyDescriptor(Object.getPrototypeOf(field), 'value').set.call(field, text);
    for (const name of ['input', 'change']) field.dispatchEvent(new Event(name, {bubbles: true}));
    return false;
}";
const TEXT: &str = "function () {
    return this.matches('input, textarea, select') ? this.value : this.innerText ?? this.textContent;
}";
const BOUNDS: &str = "function () {
    const {x, y, width, height} = this.getBoundingClientRect();
    if (!width || !height) throw 'it is not visible';
    return {x: x + scrollX, y: y + scrollY, width, height};
}";

impl Browser {
    pub async fn wait_for(
        &self,
        selector: &str,
        patience: Duration,
    ) -> Result<Value, BrowserError> {
        let began = Instant::now();
        loop {
            let found = self.look_up(selector).await.map_err(|error| about(selector, error))?;
            if !found.is_null() {
                let element = self.run(&found, ELEMENT, "", false).await;
                return element.map_err(|error| about(selector, error));
            }
            if began.elapsed() >= patience {
                return Err(BrowserError::Failed(format!(
                    "nothing matches `{selector}` after {} s; browser_snapshot shows what is there",
                    patience.as_secs()
                )));
            }
            tokio::time::sleep(POLL * 4).await;
        }
    }

    /// The id of the node's object, or null.
    async fn look_up(&self, selector: &str) -> Result<Value, BrowserError> {
        let node = match selector.trim().split_once('=') {
            Some(("ref", number)) => number.parse::<u64>().ok(),
            Some(("text", label)) => self.tree().await?.labelled(label.trim_matches(['"', '\''])),
            _ => {
                let root = self.page.call("Runtime.evaluate", json!({"expression": "document"}));
                return self.run(&root.await?["result"]["objectId"], QUERY, selector, false).await;
            }
        };
        let Some(node) = node else { return Ok(Value::Null) };
        match self.page.call("DOM.resolveNode", json!({"backendNodeId": node})).await {
            Ok(mut resolved) => Ok(resolved["object"]["objectId"].take()),
            Err(BrowserError::Failed(_)) => {
                Err(BrowserError::Failed("it is not in this page; take a new snapshot".into()))
            }
            Err(other) => Err(other),
        }
    }

    async fn run(
        &self,
        object: &Value,
        script: &str,
        argument: &str,
        by_value: bool,
    ) -> Result<Value, BrowserError> {
        let call = json!({"objectId": object, "functionDeclaration": script,
            "arguments": [{"value": argument}], "returnByValue": by_value});
        let mut answer = self.page.call("Runtime.callFunctionOn", call).await?;
        let thrown = &answer["exceptionDetails"]["exception"];
        if let Some(fault) = thrown["value"].as_str().or(thrown["description"].as_str()) {
            return Err(BrowserError::Failed(fault.lines().next().unwrap_or_default().into()));
        }
        Ok(answer["result"][if by_value { "value" } else { "objectId" }].take())
    }

    async fn on(&self, selector: &str, script: &str, text: &str) -> Result<Value, BrowserError> {
        let element = self.wait_for(selector, TIME_TO_APPEAR).await?;
        self.run(&element, script, text, true).await.map_err(|error| about(selector, error))
    }

    pub async fn click(&self, selector: &str) -> Result<(), BrowserError> {
        let point = self.on(selector, AIM, "").await?;
        for (kind, button) in
            [("mouseMoved", "none"), ("mousePressed", "left"), ("mouseReleased", "left")]
        {
            let event = json!({"type": kind, "x": point["x"], "y": point["y"], "button": button,
                "clickCount": 1});
            self.page.call("Input.dispatchMouseEvent", event).await?;
        }
        self.settle(TIME_TO_LOAD).await;
        Ok(())
    }

    /// Replaces what the field holds.
    pub async fn fill(&self, selector: &str, text: &str, submit: bool) -> Result<(), BrowserError> {
        match self.on(selector, PREPARE_FIELD, text).await?.as_bool() {
            Some(true) if text.is_empty() => self.press("Delete", 46, "").await?,
            Some(true) => drop(self.page.call("Input.insertText", json!({"text": text})).await?),
            _ => {}
        }
        if submit {
            self.press("Enter", 13, "\r").await?;
        }
        self.settle(TIME_TO_LOAD).await;
        Ok(())
    }

    async fn press(&self, key: &str, number: u8, text: &str) -> Result<(), BrowserError> {
        for kind in ["keyDown", "keyUp"] {
            let event = json!({"type": kind, "key": key, "code": key, "text": text,
                "windowsVirtualKeyCode": number});
            self.page.call("Input.dispatchKeyEvent", event).await?;
        }
        Ok(())
    }

    pub async fn text(&self, selector: &str) -> Result<String, BrowserError> {
        Ok(self.on(selector, TEXT, "").await?.as_str().unwrap_or_default().to_owned())
    }

    pub(super) async fn bounds(&self, selector: &str) -> Result<Value, BrowserError> {
        let bounds = self.on(selector, BOUNDS, "").await?;
        let side = |name: &str| bounds[name].as_f64().unwrap_or_default();
        Ok(
            json!({"x": side("x"), "y": side("y"), "width": side("width"), "height": side("height")}),
        )
    }
}

fn about(selector: &str, error: BrowserError) -> BrowserError {
    match error {
        BrowserError::Failed(why) => {
            BrowserError::Failed(format!("cannot use `{selector}`: {why}"))
        }
        other => other,
    }
}
