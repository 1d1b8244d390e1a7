"""The paper's data engine: from unlabelled pictures to model-labelled annotations."""
