"""The engines that turn encoded pairs into logits."""
