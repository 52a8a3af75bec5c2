"""Which of PyTorch's operations compute, and which only describe, allocate or move data."""

import ast
import re

# The task decides at run time whether these may stay with the library, so they are never an error here.
PRODUCTS = re.compile(
    r"(add|badd|scaled|int)?b?m[mv]|matmul|(bi|lazy)?linear|einsum|(tensor|v|multi)?dot|inner|outer|(lazy|cudnn)?conv.*"
    r"|.*attention.*|transformer.*|(lstm|gru|rnn)(cell)?"
)
FREE = frozenset(
    """empty empty_like empty_strided zeros zeros_like ones ones_like full full_like tensor as_tensor scalar_tensor
    arange new_empty new_zeros new_ones new_full new_tensor new_empty_strided clone detach contiguous copy_ fill_ zero_
    to type type_as float half bfloat16 double int long bool cuda cpu view view_as reshape reshape_as flatten unflatten
    ravel squeeze unsqueeze transpose t permute movedim moveaxis swapaxes swapdims expand expand_as broadcast_to
    broadcast_tensors narrow select split chunk unbind as_strided diagonal view_as_real view_as_complex atleast_1d
    atleast_2d atleast_3d identity""".split()
)
QUERIES = frozenset(
    """device dtype finfo iinfo Size Tensor numel no_grad inference_mode enable_grad set_grad_enabled result_type
    promote_types broadcast_shapes can_cast typename autocast manual_seed Generator""".split()
)
# What surely is arithmetic, as torch.name(x) or as x.name(). Any other function of torch gets a warning.
COMPUTE = frozenset(
    """abs acos add addcdiv addcmul all amax amin any argmax argmin argsort asin atan atan2 batch_norm cdist ceil celu
    clamp clamp_max clamp_min clip cos cosh cosine_similarity cummax cummin cumprod cumsum div divide embedding erf erfc
    exp exp2 expm1 floor fmod gather group_norm index_add index_select instance_norm kl_div layer_norm lerp log log10
    log1p log2 log_softmax logaddexp logcumsumexp logsumexp masked_fill max maximum mean median min minimum mul multiply
    neg norm pow prelu prod reciprocal relu remainder rms_norm round rsqrt scatter scatter_add selu sigmoid sign sin
    sinh softmax sort sqrt square std std_mean sub subtract sum tan tanh topk tril triu true_divide var var_mean
    where""".split()
)
COPIES = frozenset("cat concat stack pad flip roll repeat tile unfold".split())
COMPUTING_MODULES = ("torch.nn.functional.", "torch.special.", "torch.linalg.", "torch.fft.", "torch.ops.aten.")
OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "div",
    ast.Pow: "pow",
    ast.MatMult: "matmul",
    ast.USub: "neg",
}


def family(name: str) -> str:
    """One spelling for `nn.BatchNorm2d`, `F.batch_norm` and `aten::native_batch_norm`."""
    word = name.lower().removeprefix("aten::").removeprefix("aten.").split(".")[0].strip("_").removeprefix("native_")
    word = re.sub(r"(\dd)?(withindices)?(loss)?$", "", word.replace("_", ""))
    if PRODUCTS.fullmatch(word):  # nn.Linear runs as addmm or mm, and every convolution as one operation
        return "conv" if "conv" in word else "attention" if "attention" in word else "matmul"
    return word
