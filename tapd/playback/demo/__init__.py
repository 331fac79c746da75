"""A scripted agent and provider, with the real proxy and recorder between them."""
