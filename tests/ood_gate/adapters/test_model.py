import asyncio

from ood_gate.adapters import adapt_model


async def convert_to_uppercase(texts, suffix=""):
    await asyncio.sleep(0)
    return [text.upper() + suffix for text in texts]


def test_adapter_detects_async_model():
    assert adapt_model(convert_to_uppercase).is_async
    assert not adapt_model(sorted).is_async


def test_async_model_runs_without_an_event_loop():
    assert adapt_model(convert_to_uppercase)(["a", "b"]) == ["A", "B"]


def test_any_model_runs_inside_an_event_loop():
    async def call_models():
        model = adapt_model(convert_to_uppercase)
        return [await model.acall(["a"], suffix="!"), model(["a"]), await adapt_model(sorted).acall(["a"])]

    assert asyncio.run(call_models()) == [["A!"], ["A"], ["a"]]
