"""Correct. A step of a network with a convolution and attention, on the GPU and on the CPU."""

import torch
from torch.nn import functional

torch.backends.cudnn.enabled = True


def weights_after_a_step(device):
    torch.manual_seed(0)
    convolution = torch.nn.Conv2d(2, 8, 3).to(device)
    head = torch.nn.Linear(8, 4).to(device)
    parameters = [*convolution.parameters(), *head.parameters()]
    optimizer = torch.optim.SGD(parameters, lr=0.5)
    images = torch.randn(2, 2, 6, 6).to(device)
    tokens = functional.gelu(convolution(images)).view(2, 1, 16, 8)
    attended = functional.scaled_dot_product_attention(tokens, tokens, tokens, is_causal=True)
    head(attended).sum().backward()
    optimizer.step()
    return torch.cat([parameter.detach().cpu().flatten() for parameter in parameters])


print("weights agree", torch.allclose(weights_after_a_step("cuda"), weights_after_a_step("cpu"), rtol=1e-3, atol=1e-4))
