//! A question with choices, put to the editor as a request for permission with those options.

use agent_client_protocol::v1::schema::{
    PermissionOption, PermissionOptionKind, RequestPermissionOutcome, RequestPermissionRequest,
    ToolCallId, ToolCallUpdate, ToolCallUpdateFields,
};
use tokio::sync::oneshot;

use super::Editor;
use crate::chat::{MultipleChoice, Picked};

pub(super) fn ask(
    editor: &Editor,
    call: ToolCallId,
    question: MultipleChoice,
    reply: oneshot::Sender<Picked>,
) {
    let offer = |(number, label): (usize, &String)| {
        PermissionOption::new(number.to_string(), label, PermissionOptionKind::AllowOnce)
    };
    let mut options: Vec<_> = (1..).zip(&question.choices).map(offer).collect();
    options.push(PermissionOption::new("no", "Something else", PermissionOptionKind::RejectOnce));
    let call = ToolCallUpdate::new(call, ToolCallUpdateFields::new().title(question.title.clone()));
    let request = RequestPermissionRequest::new(editor.session.clone(), call, options);
    let sent = editor.connection.send_request(request);
    tokio::spawn(async move {
        let picked = match sent.block_task().await.map(|response| response.outcome) {
            Ok(RequestPermissionOutcome::Selected(chosen)) => question.read(&chosen.option_id.0),
            _ => Picked::Nothing,
        };
        let is_a_choice = matches!(picked, Picked::Choice(_));
        let _ = reply.send(if is_a_choice { picked } else { Picked::Nothing });
    });
}
