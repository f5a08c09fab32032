"""How close is distilgpt2 to gpt2? This needs transformers, and downloads both."""

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import numldl

batches = [["The sky is blue.", "Water boils when it is hot enough."], ["Two and two make four."]]
names = "openai-community/gpt2", "distilbert/distilgpt2"
tokenizer = AutoTokenizer.from_pretrained(names[0], pad_token="<|endoftext|>")
teacher, student = map(AutoModelForCausalLM.from_pretrained, names)
metrics = ["kl_divergence", "zero_one_loss", "top_k@5"]
total = numldl.Accumulator(metrics, target_kind="logits", pred_kind="logits", class_dim=-1)
with torch.no_grad():
    for texts in batches:
        batch = tokenizer(texts, padding=True, return_tensors="pt")
        total.update(teacher(**batch).logits, student(**batch).logits, where=batch.attention_mask)
print(total.compute(return_dict=True))
