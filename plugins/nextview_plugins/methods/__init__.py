"""Entry points: each module registers some methods and the plugins that they are made of."""
