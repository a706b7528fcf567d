"""The OpenVINO backend: BERT inference without torch.

`bert_model` reads a supported model, `bert_graph` builds its graph, `runtime` compiles and runs graphs, `network`
batches windows, and `encoder` tokenizes. Only `bert_model` and `tokenizer_config` are imported without OpenVINO.
"""
