"""Training a SceneParser checkpoint through the structural-completion curriculum."""
