"""Raw frames with everybody's defaults: classification, regression and whole tables."""
