"""Attribution, floors and wording on a made-up trace in the form that torch.profiler gives for a GPU."""

import json

import pytest

from kbagent.backends.torch.ceilings import CardCeilings
from kbagent.capturing.pytorch.calls import SeenRun
from kbagent.capturing.pytorch.command import summary
from kbagent.capturing.pytorch.library_calls import needed_flop
from kbagent.capturing.pytorch.measurement import read_measurement
from kbagent.capturing.pytorch.ranking import top_modules
from kbagent.capturing.pytorch.wording import describe, duration
from kbtool.errors import KbError

CARD = CardCeilings("A card", {"dram_copy_gbs": 1000}, {"tensor_tflops": 100}, {})
MB = 10**6
PRODUCT = {"Input Dims": [[1000, 1000], [1000, 5000]], "Input type": ["c10::BFloat16"] * 2}


def event(category, name, begin, length, thread=1, **arguments):
    return {"ph": "X", "cat": category, "name": name, "ts": begin, "dur": length, "tid": thread, "args": arguments}


def launch(begin, time_us, runtime, thread=1):
    """The kernel runs long after its launch, when the host is in another module."""
    kernel = event("kernel", f"kernel_{begin}", 1000 * begin, time_us, 7, correlation=begin)
    return [event(runtime, "launch", begin, 1, thread, correlation=begin), kernel]


def trace(runtime):
    number = "Sequence number"
    return [
        event("user_annotation", "kbtool step", 0, 1),
        event("user_annotation", "kbtool call 0", 2, 48),
        event("user_annotation", "kbtool call 1", 3, 10),
        event("cpu_op", "aten::mm", 4, 5, **PRODUCT, **{number: 5}),
        *launch(5, 400, runtime),
        event("cpu_op", "aten::to", 14, 1, **{number: 6}),  # it makes no node, so the next operation has its number
        event("user_annotation", "kbtool call 2", 20, 20),
        event("cpu_op", "aten::pow", 21, 5, **{number: 6}),
        *launch(22, 60, runtime),
        *launch(30, 40, runtime),  # a Triton kernel
        event("cpu_op", "autograd::engine::evaluate_function: PowBackward0", 60, 10, 2, **{number: 6}),
        *launch(62, 200, runtime, 2),
        event("user_annotation", "Optimizer.step#SGD.step", 80, 10),
        *launch(82, 100, runtime),
    ]


def measured(folder, events, step_us, device="cuda"):
    layer = {"model": "a.Net", "weight_bytes": 0}
    layers = [layer | {"name": name, "class_name": f"a.{name}", "kind": name} for name in ("", "linear", "norm")]
    call = {"step": 0, "is_recomputation": False, "form": 0, "extents": []}
    flows = [(None, "x", "z"), (0, "x", "y"), (0, "y", "z")]
    calls = [
        call | {"layer": at, "parent": parent, "reads": {read: 10 * MB}, "writes": {written: 10 * MB}}
        for at, (parent, read, written) in enumerate(flows)
    ]
    settings = {"tf32": {"product": False, "convolution": False}, "uses_compile": False, "has_modules": True}
    times = {"steps": 1, "profiled_us": [9000], "plain_us": [step_us]}
    run = SeenRun(device=device, card="A card", layers=layers, forms=[""], calls=calls, **settings, **times)
    (folder / "trace.json").write_text(json.dumps({"traceEvents": events}))
    return read_measurement(run, folder, skip=1, patient=True)


@pytest.mark.parametrize(
    ("device", "runtime"), [("cuda", "cuda_runtime"), ("cuda", "cuda_driver"), ("xpu", "xpu_runtime")]
)
def test_kernels_go_to_the_module_that_caused_them(tmp_path, device, runtime):
    measurement = measured(tmp_path, trace(runtime), 1000, device)
    found = summary(measurement, CARD)
    rows = [(*each.names, each.forward_us, each.backward_us, each.floor_us, each.gain_us) for each in found.modules]
    assert rows == [("linear", 400, 0, 100, 0), ("norm", 100, 200, 40, 260)]
    assert (found.clock, found.outside_us, found.idle_pct) == ("gpu", {"optimizer": 100}, 20)
    assert [each.has_own_kernels for each in measurement.layers] == [True, False, True]
    assert [each.name for each in top_modules(measurement, CARD, 3)[0]] == ["norm"]
    assert "mostly idle" not in describe(found) and "GPU time" in describe(found)


def test_an_idle_gpu_is_said_first(tmp_path):
    text = describe(summary(measured(tmp_path, trace("cuda_runtime"), 4000), None))
    assert text.startswith("The GPU is mostly idle: it runs nothing for 80%") and "Floor" not in text


def test_a_gpu_model_never_gets_cpu_times(tmp_path):
    with pytest.raises(KbError, match="recorded no kernel"):
        measured(tmp_path, [each for each in trace("cuda_runtime") if each["cat"] != "kernel"], 1000)


def test_flop_from_a_real_trace_agree_with_pytorchs_counter(tmp_path):
    torch = pytest.importorskip("torch")
    from torch.utils.flop_counter import FlopCounterMode

    layers = [torch.nn.Conv2d(4, 6, 3, 2, 1), torch.nn.ConvTranspose2d(6, 2, 2, 2), torch.nn.Linear(10, 3)]
    model, x = torch.nn.Sequential(*layers), torch.randn(2, 4, 9, 9)
    with FlopCounterMode(display=False) as counter:
        model(x).sum().backward()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], record_shapes=True) as profiler:
        model(x).sum().backward()
        torch.nn.functional.scaled_dot_product_attention(x, x, x, is_causal=True)
    profiler.export_chrome_trace(str(tmp_path / "trace.json"))
    events = [each for each in json.loads((tmp_path / "trace.json").read_text())["traceEvents"] if "args" in each]
    tf32 = {"product": False, "convolution": False}
    outermost = [each for each in events if each["name"] != "aten::addmm" or each["args"]["Input Dims"][2] == [10, 3]]
    found = [needed_flop(each["name"], each["args"], tf32) for each in outermost]
    assert sum(each.get("fp32", 0) for each in found) == counter.get_total_flops()
    assert sum(each.get("tensor16", 0) for each in found) == 2 * 2 * 4 * 9 * 9 * 9


def test_a_floor_of_a_few_bytes_has_no_exponent():
    assert [duration(each) for each in (2.4e-6, 19, 3820)] == ["<0.1 µs", "19 µs", "3.82 ms"]
