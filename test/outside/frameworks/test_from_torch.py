"""What torch-mlir makes of a PyTorch module, unedited, gives PyTorch's own results."""

import pytest
import torch
import transformers
from exported import Exported
from torch import nn
from torch.export import Dim
from torch.nn import functional
from torch_mlir import fx

TYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


def arrays(tensors):
    tensors = tensors if isinstance(tensors, tuple) else (tensors,)
    return [(x.float() if x.dtype == torch.bfloat16 else x).numpy() for x in tensors]


def export(model, *calls, dynamic=None, element="f32"):
    """Each call is an argument, or a tuple of them. `dynamic` names dimensions of the first."""
    calls = [call if isinstance(call, tuple) else (call,) for call in calls]
    shapes = dynamic and [dynamic] + [None] * (len(calls[0]) - 1)
    program = torch.export.export(model.eval(), calls[0], dynamic_shapes=shapes)
    module = fx.export_and_import(program, output_type="linalg-on-tensors")
    with torch.no_grad():
        return Exported(str(module), [(arrays(x), arrays(model(*x))) for x in calls], element)


class Function(nn.Module):
    """`function(module, x)` or, without a module, `function(x)`."""

    def __init__(self, function, module=None):
        super().__init__()
        self.function, self.module = function, module

    def forward(self, x):
        return self.function(x) if self.module is None else self.function(self.module, x)


def mlp(element="f32"):
    dtype = TYPES[element]
    layers = [nn.Linear(48, 96), nn.GELU(), nn.Linear(96, 64), nn.ReLU(), nn.Linear(64, 10)]
    model = nn.Sequential(*layers, nn.LogSoftmax(-1)).to(dtype)
    calls = [torch.randn(batch, 48).to(dtype) for batch in (37, 1, 200)]
    return export(model, *calls, dynamic={0: Dim("batch")}, element=element)


def convolution_and_norm(inputs, outputs, side, stride):
    norm = nn.BatchNorm2d(outputs)
    for values in (norm.running_mean, norm.running_var, norm.weight.data, norm.bias.data):
        values.uniform_(0.5, 1.5)
    return nn.Sequential(nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False), norm)


class ResidualBlock(nn.Module):
    """A ResNet block that halves the image, between that network's first pooling and its head."""

    def __init__(self):
        super().__init__()
        self.first = convolution_and_norm(8, 16, 3, 2)
        self.second = convolution_and_norm(16, 16, 3, 1)
        self.shortcut = convolution_and_norm(8, 16, 1, 2)
        self.head = nn.Linear(16, 10)

    def forward(self, x):
        x = functional.max_pool2d(x, 3, 2, 1)
        y = (self.second(self.first(x).relu()) + self.shortcut(x)).relu()
        return y, self.head(functional.adaptive_avg_pool2d(y, 1).flatten(1))


def residual_block():
    calls = [torch.randn(batch, 8, 20, 20) for batch in (2, 3)]
    return export(ResidualBlock(), *calls, dynamic={0: Dim("batch")})


def language_model(config, *shapes, dynamic=None, element="f32"):
    """One of the transformers package, with random weights large enough to matter."""
    config.update({"vocab_size": 211, "use_cache": False, "initializer_range": 0.1})
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager")
    model.to(TYPES[element])
    for module in model.modules():  # torch-mlir imports only the buffers of the state_dict.
        module._non_persistent_buffers_set.clear()
    calls = [torch.randint(211, shape) for shape in shapes]
    logits = Function(lambda model, x: model(x).logits, model)
    return export(logits, *calls, dynamic=dynamic, element=element)


def gpt2(*shapes, **options):
    sizes = {"n_positions": 48, "n_embd": 64, "n_layer": 2, "n_head": 4}
    config = transformers.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0)
    return language_model(config, *shapes, **options)


def llama(**options):
    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 1}
    config = transformers.LlamaConfig(**sizes, num_attention_heads=4, num_key_value_heads=2)
    return language_model(config, (2, 24), **options)


def bert():
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1}
    config = transformers.BertConfig(vocab_size=211, **sizes, num_attention_heads=2)
    model = transformers.AutoModel.from_config(config, attn_implementation="eager")
    model.embeddings._non_persistent_buffers_set.clear()
    return export(Function(lambda model, x: model(x)[0], model), torch.randint(211, (2, 12)))


def encoder_layer():
    layer = nn.TransformerEncoderLayer(32, 4, 64, batch_first=True)
    return export(layer, torch.randn(2, 10, 32), torch.randn(3, 10, 32), dynamic={0: Dim.AUTO})


def vision_layers():
    model = nn.Sequential(
        nn.Conv2d(4, 8, 3, padding=2, dilation=2, groups=2),
        nn.GroupNorm(2, 8),
        nn.Hardswish(),
        nn.Conv2d(8, 8, 3, padding=1, groups=8),
        nn.AvgPool2d(2),
        nn.ConvTranspose2d(8, 4, 4, 2, 1),
        nn.PReLU(4),
        nn.Upsample(scale_factor=2, mode="bilinear"),
        nn.ReflectionPad2d(1),
        nn.PixelShuffle(2),
    )
    return export(model, torch.randn(2, 4, 10, 12))


def recurrent_layer():
    return export(Function(lambda gru, x: gru(x), nn.GRU(12, 20)), torch.randn(3, 5, 12))


def tensor_functions(x):
    rows = x.argmax(0)
    return (
        rows,
        x[rows],
        x.gather(1, x.argmin(1, keepdim=True)),
        torch.cat([x.flip(1), x.roll(3, 1), x[:, ::2]], 1),
        x.var(0) + x.amax() + x.norm(),
        x.tril().masked_fill(x > 1, 2.0).T.reshape(-1),
        x.double().exp().sum(1).float(),
        functional.pad(x, (1, 2, 3, 0), value=1.0),
        (x > 0).sum(0) // 2,
    )


def eager_attention(x):
    q, k, v = x.unflatten(-1, (3, 2, 40)).permute(2, 0, 3, 1, 4)
    scores = (q @ k.transpose(-1, -2) * 0.125).float()
    scores = scores + torch.full(scores.shape[-2:], torch.finfo(scores.dtype).min).triu(1)
    return (scores.softmax(-1).to(v.dtype) @ v).transpose(1, 2).flatten(2), scores.logsumexp(-1)


def scans_scatters_and_sorts(x):
    rows = x.argmax(1)
    return (
        x.cumsum(1),
        x.cumprod(0),
        x.T.index_add(0, rows, 2 * x.T[:9]),
        x.scatter(1, rows[:, None], 3 * x[:, :1]),
        *x.sort(0, descending=True),
        *x.topk(3),
    )


PROGRAMS = {
    "scans_scatters_and_sorts": lambda: export(
        Function(scans_scatters_and_sorts), torch.randn(9, 70)
    ),
    "eager_attention": lambda: export(
        Function(eager_attention), torch.randn(2, 200, 240).half(), element="f16"
    ),
    "mlp": mlp,
    "mlp_bf16": lambda: mlp("bf16"),
    "residual_block": residual_block,
    "gpt2": lambda: gpt2((2, 24)),
    "gpt2_any_batch": lambda: gpt2((2, 24), (1, 24), (3, 24), dynamic={0: Dim("batch", max=64)}),
    "gpt2_any_length": lambda: gpt2((1, 24), (1, 7), (1, 48), dynamic={1: Dim("length", max=48)}),
    "gpt2_f16": lambda: gpt2((1, 24), (1, 40), dynamic={1: Dim("length", max=48)}, element="f16"),
    "llama": llama,
    "llama_bf16": lambda: llama(element="bf16"),
    "bert": bert,
    "encoder_layer": encoder_layer,
    "vision_layers": vision_layers,
    "recurrent_layer": recurrent_layer,
    "functions": lambda: export(Function(tensor_functions), torch.randn(9, 21)),
    "functions_dynamic": lambda: export(
        Function(tensor_functions), torch.randn(9, 21), torch.randn(40, 21), dynamic={0: Dim.AUTO}
    ),
}


@pytest.fixture(scope="module", params=PROGRAMS)
def program(request):
    torch.manual_seed(0)
    return PROGRAMS[request.param]()


def test_results_equal_those_of_pytorch(tirx, program):
    program.check(tirx)


class Attention(nn.Module):
    def __init__(self, **options):
        super().__init__()
        self.options = options

    def forward(self, q, k, v):
        return functional.scaled_dot_product_attention(q, k, v, **self.options)


@pytest.mark.parametrize("decomposes", [False, True])
@pytest.mark.parametrize("options", [{"is_causal": True}, {"enable_gqa": True, "scale": 0.2}])
def test_attention_of_any_lengths_is_one_kernel(tirx, options, decomposes):
    model, heads = Attention(**options), 2 if "enable_gqa" in options else 4
    calls = [
        tuple(torch.randn(2, *shape, 64).bfloat16() for shape in [(4, m), (heads, n), (heads, n)])
        for m, n in [(150, 200), (3, 70)]
    ]
    keys = {2: Dim("keys")}
    program = torch.export.export(model, calls[0], dynamic_shapes=[{2: Dim("queries")}, keys, keys])
    program = program.run_decompositions() if decomposes else program
    text = str(fx.export_and_import(program, output_type="linalg-on-tensors"))
    Exported(text, [(arrays(call), arrays(model(*call))) for call in calls], "bf16").check(tirx)
    assert tirx.emit(text, "tile").read_text().count("tile.launch") == 1
