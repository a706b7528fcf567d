"""oodsim on its bundled samples: has the data moved, can an answer be trusted, what is new, what is off topic?"""

import evaluate

from ood_gate import OODGate, examples

METRICS = ["cosine", "mauve", "wasserstein", "jsd"]
SENTIMENT_MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
EXAMPLE_TEXTS = [
    "great film",
    "The story drags and the ending makes no sense.",
    "I have seen worse, I suppose.",
    "Why has my transfer not reached the other bank?",
    "Preheat the oven and whisk the eggs with the sugar.",
]
CONVERSATION = [
    ("Hi there! My new card has still not arrived.", "Sorry about that. When did you order it?"),
    ("Last Tuesday, I think.", "It left us on Thursday. Shall I send you the tracking link?"),
    ("Yes please", "Done. Is there anything else?"),
    ("Thanks. Now write me a poem about the sea.", "I can only help with your account."),
    ("Fine. How do I change my PIN?", "Open the app, and choose Card."),
]


def compare_samples(reviews: list[str]) -> None:
    messages = examples.new_messages()
    print(f"1. Have {len(messages)} new messages moved from {len(reviews)} film reviews? 40 are on other subjects.")
    print("   Loading the encoder. Its first use downloads 90 MB.")
    metrics = evaluate.combine([f"oodsim/{name}" for name in METRICS])
    result = metrics.compute(references=reviews, predictions=messages)
    print(f"\n   {'metric':12}{'value':>8}{'baseline':>10}{'p-value':>9}")
    for name in METRICS:
        p_value = result[f"{name}_p_value"]
        status = "moved" if p_value <= 0.05 else "no sign"
        print(f"   {name:12}{result[name]:8.3f}{result[f'{name}_baseline']:10.3f}{p_value:9.3f}   {status}")
    print("\n   The baseline is the value if nothing had moved. A small p-value says that the gap is hardly chance.\n")


def fit_sentiment_gate(reviews: list[str]) -> OODGate:
    print("2. Can a sentiment model's answers be trusted?")
    print("   Loading the model. Its first use downloads 270 MB.")
    from transformers import pipeline

    gate = OODGate(pipeline("text-classification", SENTIMENT_MODEL), alpha=0.05)
    texts, labels = examples.validation_reviews()
    print(f"   Fitting the gate on the reviews, and learning from {len(texts)} labelled ones when the model is right.")
    gate.fit(reviews).fit_trust(texts, labels, batch_size=16)
    print(f"\n   {'answer':10}{'confidence':>10}{'p_correct':>11}   {'gate':9}text")
    for text, output in zip(EXAMPLE_TEXTS, gate(EXAMPLE_TEXTS), strict=True):
        flag = "FLAGGED" if output["ood"]["is_ood"] else "ok"
        print(f"   {output['label']:10}{output['score']:10.2f}{output['ood']['p_correct']:11.2f}   {flag:9}{text}")
    print("\n   The model is confident even of texts that are no reviews. The gate flags those, and about 1 in 20")
    print("   ordinary reviews. p_correct is its estimate of the chance that the answer is right.\n")
    return gate


def analyze_log(gate: OODGate) -> None:
    print("3. When did a log of six weeks move, where, and what is new in it?")
    log = examples.review_log()
    timeline = gate.timeline(log["text"], log["time"], every="week", by=log["channel"])
    print(f"\n   {'channel':9}{'week of':12}{'rows':>5}{'foreign':>9}")
    for channel in timeline.segments:
        for week in timeline.periods:
            if week.segment == channel:
                status = "   moved" if week.is_shifted else ""
                print(f"   {channel:9}{week.start:%Y-%m-%d}  {week.rows:5}{week.ood_share:9.0%}{status}")
    for topic in timeline.topics:
        print(f"\n   New topic, {len(topic.rows)} rows: {', '.join(topic.keywords)}. For example: {topic.examples[0]}")
    print(
        "\n   'foreign' estimates the share of rows that are unlike the reviews. The gate found the topic by itself.\n"
    )


def guard_conversation() -> None:
    print("4. Which turns of a conversation are off topic? This gate has seen only single questions to a bank.\n")
    gate = OODGate().fit(examples.banking_questions())
    chat = []
    print(f"   {'alone':9}{'in chat':9}the user's turn")
    for message, reply in CONVERSATION:
        chat.append({"role": "user", "content": message})
        alone, in_chat = ("FLAGGED" if verdict.is_ood else "ok" for verdict in gate.check([message, chat]))
        print(f"   {alone:9}{in_chat:9}{message}")
        chat.append({"role": "assistant", "content": reply})
    print("\n   In a chat, the gate passes greetings, thanks and answers to the assistant, and judges the rest.\n")


def main() -> None:
    reviews = examples.film_reviews()
    compare_samples(reviews)
    analyze_log(fit_sentiment_gate(reviews))
    guard_conversation()
    print("To try your own texts and files in a browser, run `.venv/bin/oodsim demo`.")


if __name__ == "__main__":
    main()
