//! A GGUF model of a few kilobytes, which the real llama.cpp runs at once.
//!
//! Its one layer is all zeros, so the next byte depends on the last alone. It is given just enough
//! preferences to answer "ok" when a grammar leads it, and it says nothing when none does.

const WIDTH: usize = 32;
/// `<unk>`, `<s>` and `</s>` come before the bytes.
const FIRST_BYTE: usize = 3;
const END: usize = 2;
const TOKENS: usize = FIRST_BYTE + 256;
const CHAIN: &[u8] = b"\"ok\"";
const TEMPLATE: &str = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}\
    {% if add_generation_prompt %}assistant:{% endif %}";

pub fn bytes() -> Vec<u8> {
    let token = |byte: u8| FIRST_BYTE + usize::from(byte);
    let (mut input, mut output) = (vec![0.0; TOKENS * WIDTH], vec![0.0; TOKENS * WIDTH]);
    input.iter_mut().step_by(WIDTH).for_each(|always| *always = 1.0);
    output[END * WIDTH] = 5.0;
    for (bytes, liking) in [("}", 4.0), ("\"{:,", 3.0), ("f", 2.0)] {
        bytes.bytes().for_each(|byte| output[token(byte) * WIDTH] = liking);
    }
    for (lane, pair) in (1..).zip(CHAIN.windows(2)) {
        input[token(pair[0]) * WIDTH + lane] = 1.0;
        output[token(pair[1]) * WIDTH + lane] = 9.0;
    }
    let mut tensors = vec![("token_embd".to_owned(), input), ("output".to_owned(), output)];
    let norms = ["output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"];
    tensors.extend(norms.map(|name| (name.to_owned(), vec![1.0; WIDTH])));
    let layer = ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"];
    tensors.extend(layer.map(|name| (format!("blk.0.{name}"), vec![0.0_f32; WIDTH * WIDTH])));

    let facts = facts();
    let mut file = [b"GGUF".to_vec(), word(3), long(tensors.len()), long(facts.len())].concat();
    file.extend(facts.into_iter().flat_map(|(key, value)| [text(key), value].concat()));
    let mut offset = 0;
    for (name, values) in &tensors {
        let shape = [word(2), long(WIDTH), long(values.len() / WIDTH)].concat();
        file.extend([text(&format!("{name}.weight")), shape, word(0), long(offset)].concat());
        offset += values.len() * 4;
    }
    file.resize(file.len().next_multiple_of(32), 0);
    file.extend(tensors.iter().flat_map(|it| &it.1).flat_map(|value| value.to_le_bytes()));
    file
}

/// Each value starts with the number of its type.
fn facts() -> Vec<(&'static str, Vec<u8>)> {
    let (number, string) = (|it| [word(4), word(it)].concat(), |it| [word(8), text(it)].concat());
    let list = |kind, items: Vec<u8>| [word(9), word(kind), long(TOKENS), items].concat();
    let special = ["<unk>", "<s>", "</s>"].map(String::from).into_iter();
    let names = special.chain((0..=255).map(|byte| format!("<0x{byte:02X}>")));
    let kinds = [2, 3, 3].into_iter().chain([6; 256]);
    vec![
        ("general.architecture", string("llama")),
        ("llama.context_length", number(16_384)),
        ("llama.embedding_length", number(WIDTH as u32)),
        ("llama.feed_forward_length", number(WIDTH as u32)),
        ("llama.block_count", number(1)),
        ("llama.attention.head_count", number(1)),
        ("llama.attention.layer_norm_rms_epsilon", [word(6), word(1e-5_f32.to_bits())].concat()),
        ("tokenizer.ggml.model", string("llama")),
        ("tokenizer.ggml.tokens", list(8, names.flat_map(|name| text(&name)).collect())),
        ("tokenizer.ggml.token_type", list(5, kinds.flat_map(word).collect())),
        ("tokenizer.ggml.add_space_prefix", [word(7), vec![0]].concat()),
        ("tokenizer.chat_template", string(TEMPLATE)),
    ]
}

fn word(number: u32) -> Vec<u8> {
    number.to_le_bytes().into()
}

fn long(number: usize) -> Vec<u8> {
    (number as u64).to_le_bytes().into()
}

fn text(text: &str) -> Vec<u8> {
    [long(text.len()), text.into()].concat()
}
